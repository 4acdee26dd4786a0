// Package orders has tests that are flaky against a real PostgreSQL. Each comment
// that starts with "fix:" holds the corrected text of its line.
package orders

import (
	"context"
	"database/sql"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
)

// openPool fails unless the database has been reset since the previous run.
func openPool(t *testing.T) *pgxpool.Pool {
	pool, err := pgxpool.New(context.Background(), os.Getenv("ORDERS_DATABASE"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	if _, err := pool.Exec(t.Context(), "CREATE TABLE orders (id int PRIMARY KEY)"); err != nil {
		t.Fatal(err)
	}
	return pool
}

func insertOrder(pool *pgxpool.Pool) error {
	ctx := context.Background()
	tx, err := pool.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx)
	if _, err := tx.Exec(ctx, "INSERT INTO orders VALUES (1)"); err != nil {
		return err
	}
	return tx.Commit(ctx) // culprit: TestReadAfterSleep, TestReadWithoutWaiting
}

func TestTightDeadline(t *testing.T) {
	pool := openPool(t)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond) // fix: ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := pool.Exec(ctx, "INSERT INTO orders VALUES (1)"); err != nil { // culprit: TestTightDeadline
		t.Fatal("the insert failed")
	}
}

func TestReadAfterSleep(t *testing.T) {
	pool := openPool(t)
	db, err := sql.Open("pgx", os.Getenv("ORDERS_DATABASE"))
	if err == nil {
		defer db.Close()
		err = db.Ping()
	}
	if err != nil {
		t.Fatal(err)
	}
	committed := make(chan error, 1)
	go func() { committed <- insertOrder(pool) }()
	time.Sleep(200 * time.Millisecond) // fix: <-committed
	var rowCount int
	if err := db.QueryRow("SELECT count(*) FROM orders").Scan(&rowCount); err != nil || rowCount != 1 { // culprit: TestReadAfterSleep
		t.Fatalf("%d rows, error %v, expected 1 row", rowCount, err)
	}
}

func TestReadWithoutWaiting(t *testing.T) {
	pool := openPool(t)
	db, err := sql.Open("pgx", os.Getenv("ORDERS_DATABASE"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	committed := make(chan error, 1)
	go func() { committed <- insertOrder(pool) }()
	_, _ = db.Exec("SELECT pg_sleep(0.2)") // fix: <-committed
	var rowCount int
	if err := db.QueryRow("SELECT count(*) FROM orders").Scan(&rowCount); err != nil || rowCount != 1 { // culprit: TestReadWithoutWaiting
		t.Fatalf("%d rows, error %v, expected 1 row", rowCount, err)
	}
}

func TestCorrect(t *testing.T) {
	pool := openPool(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	committed := make(chan error)
	go func() { committed <- insertOrder(pool) }()
	if err := <-committed; err != nil {
		t.Fatal(err)
	}
	var rowCount int
	if err := pool.QueryRow(ctx, "SELECT count(*) FROM orders").Scan(&rowCount); err != nil || rowCount != 1 {
		t.Fatalf("%d rows, error %v, expected 1 row", rowCount, err)
	}
}
