package guestbook

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
)

// adaptConnection is for platforms that have no sockets of their own.
var adaptConnection = func(*pgxpool.Config) {}

// newBook returns an empty book: detent resets the database between these tests, which are isolated.
func newBook(t *testing.T) *Book {
	t.Helper()
	url := os.Getenv("GUESTBOOK_DATABASE")
	if url == "" {
		t.Skip("needs PostgreSQL; run: detent test -env local")
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	adaptConnection(config)
	db, err := pgxpool.NewWithConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	book, err := Open(t.Context(), db)
	if err != nil {
		t.Fatal(err)
	}
	return book
}

func TestNewestFirst(t *testing.T) {
	book := newBook(t)
	for _, text := range []string{"early", "late"} {
		if err := book.Sign(t.Context(), text); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := book.Entries(t.Context()); !slices.Equal(got, []string{"late", "early"}) {
		t.Errorf("Entries() = %q, %v; want late, then early", got, err)
	}
}

func TestMarkupStaysText(t *testing.T) {
	book := newBook(t)
	post := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader("text=<b>bold</b>"))
	post.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	book.ServeHTTP(httptest.NewRecorder(), post)

	response := httptest.NewRecorder()
	book.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	if want := "<ul><li>&lt;b&gt;bold&lt;/b&gt;</li></ul>"; !strings.Contains(response.Body.String(), want) {
		t.Errorf("the page lacks %s:\n%s", want, response.Body)
	}
}
