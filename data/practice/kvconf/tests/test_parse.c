#include "kvconf.h"

int main(void) {
  kvconf *conf = kvconf_parse("name=\"a\\\"b\"\nports=[80,[443]]\n");
  int failed = !conf || kvconf_count(conf) != 2 || kvconf_parse("name") != NULL;
  kvconf_free(conf);
  return failed;
}
