package external

import "C"

var callbacks = make(chan func(), 1)

//export notify
func notify() { (<-callbacks)() }
