// What Debian's archives and C++ headers use of glibc after 2.28. The names are glibc's.
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

// Zero is always safe: reference counts then use atomic instructions.
char __libc_single_threaded = 0;

uint32_t arc4random(void) {
  uint32_t number = 0;
  if (getentropy(&number, sizeof number) != 0)
    abort();
  return number;
}
