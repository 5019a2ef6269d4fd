/* Loads a shared library and finds a symbol in it: load LIBRARY SYMBOL */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments) {
  if (count != 3) {
    return 2;
  }
  /* Lazily, because an addon leaves Node's own functions undefined. */
  void *library = dlopen(arguments[1], RTLD_LAZY);
  if (library == NULL || dlsym(library, arguments[2]) == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  return 0;
}
