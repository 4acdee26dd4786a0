package external

/*
#include <pthread.h>
#include <unistd.h>
extern void notify(void);
static void *run(void *unused) { usleep(20000); notify(); return 0; }
static void start(void) { pthread_t thread; pthread_create(&thread, 0, run, 0); pthread_detach(thread); }
*/
import "C"

func startThread() { C.start() }
func callC()       { C.getpid() }
