package global

var (
	currency = "EUR"
	limits   struct{ retries int }
	hook     func()
	verbose  bool
	quota    = 3
	codecs   = map[string]bool{"json": true}
)

func Price() string { return "5 " + currency }
func Retries() int  { return limits.retries }
func Reset()        { currency = "EUR" }
func Allowed() bool { return quota > 0 && codecs["json"] }
func Add(c string)  { codecs[c] = true }
func Fire()         { hook() }
