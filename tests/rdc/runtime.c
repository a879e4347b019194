// Stands in for the HIP runtime: prints each kernel that is registered, and whether the fat binary
// that came with it holds that kernel for every GPU.

#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct record {
  uint32_t magic, version;
  const char *bundle;
};

void *__hipRegisterFatBinary(struct record *record) { return record; }

void __hipRegisterFunction(struct record *record, void *stub, void *device, const char *name) {
  (void)stub, (void)device;
  char descriptor[256];
  int length = snprintf(descriptor, sizeof descriptor, "%s.kd", name);
  const char *next = record->bundle + 32;
  uint64_t count, field[3], holders = 0;
  memcpy(&count, record->bundle + 24, sizeof count);
  for (uint64_t entry = 0; entry < count; entry++, next += sizeof field + field[2]) {
    memcpy(field, next, sizeof field);
    holders += memmem(record->bundle + field[0], field[1], descriptor, length) != NULL;
  }
  printf("%s %s\n", holders > 0 && holders == count - 1 ? "found" : "lost", name);
}

void __hipUnregisterFatBinary(void) {}
void __hipRegisterVar(void) {}
void __hipRegisterManagedVar(void) {}
void __hipRegisterSurface(void) {}
void __hipRegisterTexture(void) {}
void __hipPopCallConfiguration(void) {}
void __hipPushCallConfiguration(void) {}
void hipLaunchKernel(void) {}
