/* Assigns one group, given as JSON, and prints the result. */
#include <stdio.h>
#include <string.h>

#include <stickyrack.h>

int main(void) {
  const char *group =
      "{\"topics\": {\"orders\": [[\"az-b\", \"az-a\"], [\"az-a\", \"az-b\"]]},"
      " \"members\": [{\"id\": \"m1\", \"rack\": \"az-a\", \"topics\": [\"orders\"]},"
      "               {\"id\": \"m2\", \"rack\": \"az-b\", \"topics\": [\"orders\"]}]}";
  stickyrack_option options[] = {{"locality", "leader"}};
  stickyrack_buffer result = {0}, error = {0};

  stickyrack_status status = stickyrack_assign(group, strlen(group), options, 1, &result, &error);
  if (status == STICKYRACK_OK) {
    puts((const char *)result.data);
  } else {
    fprintf(stderr, "%s\n", (const char *)error.data);
  }
  stickyrack_buffer_free(&result);
  stickyrack_buffer_free(&error);
  return status == STICKYRACK_OK ? 0 : 1;
}
