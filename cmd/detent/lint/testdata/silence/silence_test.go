package silence

import (
	"testing"
	"time"
)

func TestSilenced(t *testing.T) {
	//detent:ignore sleep the kernel's timer is under test,
	// which takes two lines to say.
	time.Sleep(time.Second)
	time.Sleep(time.Second) //detent:ignore sleep so is this one
	time.Sleep(time.Second) // want "real sleep"
	time.Sleep(time.Second) //detent:ignore sleep // want "real sleep" `silences nothing without a reason`
	time.Sleep(time.Second) //detent:ignore slep a slip // want "real sleep" `there is no check "slep"`
	t.Fail()                //detent:ignore port long gone // want `there is no port finding here`
}
