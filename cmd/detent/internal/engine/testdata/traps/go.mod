module example.com/traps

go 1.27

require golang.org/x/sync v0.25.0
