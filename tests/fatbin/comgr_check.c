// Asks comgr for a code object as the HIP runtime does: comgr_check BUNDLE TARGET_ID
//
// Prints "size N", and if that is not 0, "isa NAME" and a line "kernel NAME" for each kernel
// whose descriptor is there. comgr reports success for much that is wrong, so the caller must
// judge the answer.

#include <amd_comgr.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "comgr_check: failed: %s\n", #condition);                                    \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)
#define CALL(call) REQUIRE(amd_comgr_##call == AMD_COMGR_STATUS_SUCCESS)

static char *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
  *size = ftell(file);
  REQUIRE(fseek(file, 0, SEEK_SET) == 0);
  char *bytes = malloc(*size);
  REQUIRE(bytes && fread(bytes, 1, *size, file) == *size);
  fclose(file);
  return bytes;
}

static amd_comgr_data_t make_data(amd_comgr_data_kind_t kind, const char *bytes, size_t size) {
  amd_comgr_data_t data;
  CALL(create_data(kind, &data));
  CALL(set_data(data, size, bytes));
  return data;
}

/* The text lasts until the next call. */
static char *string_at(amd_comgr_metadata_node_t map, const char *key) {
  amd_comgr_metadata_node_t node;
  size_t size;
  CALL(metadata_lookup(map, key, &node));
  CALL(get_metadata_string(node, &size, NULL));
  static char text[4096];
  REQUIRE(size < sizeof text);
  text[size] = 0;
  CALL(get_metadata_string(node, &size, text));
  return text;
}

static void print_isa(amd_comgr_data_t code, amd_comgr_metadata_node_t metadata) {
  char name[256] = "";
  size_t size = sizeof name - 1;
  // comgr 5.2 cannot name the instruction set past version 4, but the metadata can.
  bool named = amd_comgr_get_data_isa_name(code, &size, NULL) == AMD_COMGR_STATUS_SUCCESS;
  if (named) {
    REQUIRE(size < sizeof name);
    CALL(get_data_isa_name(code, &size, name));
  }
  printf("isa %s\n", named ? name : string_at(metadata, "amdhsa.target"));
}

static void print_kernels(amd_comgr_data_t code, amd_comgr_metadata_node_t metadata) {
  amd_comgr_metadata_node_t kernels, kernel;
  amd_comgr_symbol_t descriptor;
  size_t count;
  CALL(metadata_lookup(metadata, "amdhsa.kernels", &kernels));
  CALL(get_metadata_list_size(kernels, &count));
  for (size_t index = 0; index < count; index++) {
    CALL(index_list_metadata(kernels, index, &kernel));
    CALL(symbol_lookup(code, string_at(kernel, ".symbol"), &descriptor));
    printf("kernel %s\n", string_at(kernel, ".name"));
  }
}

int main(int argc, char **argv) {
  REQUIRE(argc == 3);
  size_t size;
  static char *bundle;
  bundle = read_file(argv[1], &size);
  char isa[256];
  snprintf(isa, sizeof isa, "amdgcn-amd-amdhsa--%s", argv[2]);

  amd_comgr_code_object_info_t found = {.isa = isa};
  CALL(lookup_code_object(make_data(AMD_COMGR_DATA_KIND_FATBIN, bundle, size), &found, 1));
  printf("size %zu\n", found.size);
  if (found.size == 0)
    return 0;

  REQUIRE(found.offset <= size && found.size <= size - found.offset);
  amd_comgr_data_t code =
      make_data(AMD_COMGR_DATA_KIND_EXECUTABLE, bundle + found.offset, found.size);
  amd_comgr_metadata_node_t metadata;
  CALL(get_data_metadata(code, &metadata));
  print_isa(code, metadata);
  print_kernels(code, metadata);
  return 0;
}
