package wiring

import "time"

func Start() { go time.Now() }
