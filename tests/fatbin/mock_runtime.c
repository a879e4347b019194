// Stands in for the HIP runtime: prints the id and a checksum of each entry that is registered.

#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct record {
  uint32_t magic, version;
  const unsigned char *bundle;
};

void *__hipRegisterFatBinary(struct record *record) {
  const unsigned char *next = record->bundle + 32;
  uint64_t count, field[3];
  if (memcmp(record->bundle, "__CLANG_OFFLOAD_BUNDLE__", 24) != 0)
    return printf("no bundle\n"), NULL;
  memcpy(&count, record->bundle + 24, sizeof count);
  for (; count > 0; count--, next += sizeof field + field[2]) {
    memcpy(field, next, sizeof field);
    unsigned sum = 0;
    for (uint64_t at = 0; at < field[1]; at++)
      sum = sum * 31 + record->bundle[field[0] + at];
    printf("%.*s %x\n", (int)field[2], next + sizeof field, sum);
  }
  return record;
}

void __hipUnregisterFatBinary(void) {}
void __hipRegisterFunction(void) {}
void __hipRegisterVar(void) {}
void __hipRegisterManagedVar(void) {}
void __hipRegisterSurface(void) {}
void __hipRegisterTexture(void) {}
void __hipPopCallConfiguration(void) {}
void hipLaunchKernel(void) {}
