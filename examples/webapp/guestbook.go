// Package guestbook is a small web application on PostgreSQL. It is here for its tests, and for
// the detent.toml that declares what they need:
//
//	detent test -env local
//	detent test -env arm64,wasm
package guestbook

import (
	"context"
	"html/template"
	"log"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A Book is the entries in one database.
type Book struct{ db *pgxpool.Pool }

// Open creates the book's table if the database has none.
func Open(ctx context.Context, db *pgxpool.Pool) (*Book, error) {
	_, err := db.Exec(ctx, "CREATE TABLE IF NOT EXISTS entries (id serial PRIMARY KEY, text text NOT NULL)")
	return &Book{db}, err
}

// Sign adds an entry.
func (b *Book) Sign(ctx context.Context, text string) error {
	_, err := b.db.Exec(ctx, "INSERT INTO entries (text) VALUES ($1)", text)
	return err
}

// Entries returns all entries, newest first.
func (b *Book) Entries(ctx context.Context) ([]string, error) {
	rows, _ := b.db.Query(ctx, "SELECT text FROM entries ORDER BY id DESC")
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

var page = template.Must(template.New("").Parse(`<!doctype html>
<title>Guestbook</title>
<link rel="icon" href="data:,">
<style>body { font: 20px sans-serif; margin: 2em } li { animation: in 2s } @keyframes in { from { opacity: 0 } }</style>
<h1>Guestbook</h1>
<form method="post"><input name="text" aria-label="Your message"> <button>Sign</button></form>
<ul>{{range .}}<li>{{.}}</li>{{end}}</ul>
<script>console.info("entries shown:", document.querySelectorAll("li").length)</script>`))

// ServeHTTP shows the entries, and takes a new one by POST.
func (b *Book) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := b.serve(w, r); err != nil {
		log.Print(err)
		http.Error(w, "the book is closed", http.StatusInternalServerError)
	}
}

func (b *Book) serve(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodPost {
		entries, err := b.Entries(r.Context())
		if err != nil {
			return err
		}
		return page.Execute(w, entries)
	}
	text := strings.TrimSpace(r.PostFormValue("text"))
	if text == "" {
		http.Error(w, "write something", http.StatusBadRequest)
		return nil
	}
	if err := b.Sign(r.Context(), text); err != nil {
		return err
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}
