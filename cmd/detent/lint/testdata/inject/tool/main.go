package main

import "time"

func main() { go time.Now() }
