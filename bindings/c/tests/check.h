/* What the C tests share. A failed check prints its place and ends the program. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stickyrack.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Pass &error as the last argument of a call inside OK or FAILS, and free it before main ends. */
static stickyrack_buffer error;

static inline const char *text(stickyrack_buffer buffer) {
  return buffer.data ? (const char *)buffer.data : "";
}

static inline void check(bool holds, const char *what, const char *file, int line) {
  if (!holds) {
    fprintf(stderr, "%s:%d: failed: %s\nlatest message: %s\n", file, line, what, text(error));
    exit(1);
  }
}

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == STICKYRACK_OK)
#define FAILS(status, words, call) CHECK((call) == (status) && strstr(text(error), (words)))

static inline stickyrack_assignor new_assignor(const char *strategy) {
  stickyrack_option option = {"strategy", strategy};
  stickyrack_assignor assignor;
  OK(stickyrack_assignor_new(&option, 1, &assignor, &error));
  return assignor;
}

#endif
