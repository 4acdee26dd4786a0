package sim

// Point is a switch point before a socket operation. For a goroutine that runs only
// the standard library, its name and line identify the point, so tokens depend on both.
func Point() { /*line :71:1*/ PointFor("a socket call") }
