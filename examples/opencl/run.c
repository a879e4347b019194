// Loads group_sum from SPIR, prints what OpenCL knows of its arguments, runs it and checks the sums.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { GROUP = 16, GROUPS = 4, COUNT = 60 };

static void check(cl_int status, const char* what) {
  if (status != CL_SUCCESS) {
    fprintf(stderr, "cannot %s: OpenCL error %d\n", what, status);
    exit(1);
  }
}

static cl_program load(cl_context context, cl_device_id device, const char* path) {
  static unsigned char bytes[1 << 20];
  FILE* file = fopen(path, "rb");
  if (!file) {
    perror(path);
    exit(1);
  }
  size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);

  const unsigned char* binary = bytes;
  cl_int status;
  cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status);
  check(status, "load the program");
  check(clBuildProgram(program, 1, &device, NULL, NULL, NULL), "build the program");
  return program;
}

static const char* address_space(cl_kernel_arg_address_qualifier space) {
  switch (space) {
    case CL_KERNEL_ARG_ADDRESS_GLOBAL: return "global";
    case CL_KERNEL_ARG_ADDRESS_LOCAL: return "local";
    case CL_KERNEL_ARG_ADDRESS_CONSTANT: return "constant";
    default: return "private";
  }
}

static const char* access_mode(cl_kernel_arg_access_qualifier access) {
  switch (access) {
    case CL_KERNEL_ARG_ACCESS_READ_ONLY: return "read_only";
    case CL_KERNEL_ARG_ACCESS_WRITE_ONLY: return "write_only";
    case CL_KERNEL_ARG_ACCESS_READ_WRITE: return "read_write";
    default: return "none";
  }
}

// Prints the columns of `fatctl inspect --kernel`.
static void describe(cl_kernel kernel, cl_uint index) {
  cl_kernel_arg_address_qualifier space;
  cl_kernel_arg_access_qualifier access;
  cl_kernel_arg_type_qualifier qualifiers;
  char type[64], name[64] = "?";
#define ASK(query, into) clGetKernelArgInfo(kernel, index, query, sizeof into, &into, NULL)
  check(ASK(CL_KERNEL_ARG_ADDRESS_QUALIFIER, space), "get an address space");
  check(ASK(CL_KERNEL_ARG_ACCESS_QUALIFIER, access), "get an access qualifier");
  check(ASK(CL_KERNEL_ARG_TYPE_QUALIFIER, qualifiers), "get type qualifiers");
  check(ASK(CL_KERNEL_ARG_TYPE_NAME, type), "get a type");
  // Only -cl-kernel-arg-info keeps the names.
  cl_int status = ASK(CL_KERNEL_ARG_NAME, name);
  if (status != CL_KERNEL_ARG_INFO_NOT_AVAILABLE) check(status, "get a name");

  printf("%u %s %s %s%s%s%s%s %s\n", index, address_space(space), access_mode(access), type,
         qualifiers & CL_KERNEL_ARG_TYPE_CONST ? " const" : "",
         qualifiers & CL_KERNEL_ARG_TYPE_RESTRICT ? " restrict" : "",
         qualifiers & CL_KERNEL_ARG_TYPE_VOLATILE ? " volatile" : "", qualifiers ? "" : " none", name);
}

static cl_mem pass_buffer(cl_context context, cl_kernel kernel, cl_uint index, void* data, size_t size) {
  cl_int status;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, data, &status);
  check(status, "make a buffer");
  check(clSetKernelArg(kernel, index, sizeof buffer, &buffer), "pass a buffer");
  return buffer;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s group_sum.bc\n", argv[0]);
    return 1;
  }
  cl_platform_id platform;
  cl_device_id device;
  cl_int status;
  check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "make a context");
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "make a queue");
  cl_kernel kernel = clCreateKernel(load(context, device, argv[1]), "group_sum", &status);
  check(status, "find the kernel");

  cl_uint arguments;
  size_t shape[3];
  check(clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof arguments, &arguments, NULL),
        "count the arguments");
  check(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof shape,
                                 shape, NULL),
        "get the work-group size");
  printf("required workgroup %zux%zux%zu\n", shape[0], shape[1], shape[2]);
  for (cl_uint index = 0; index < arguments; index++) describe(kernel, index);

  cl_uint values[COUNT], count = COUNT;
  cl_float weights[4] = {2, 0.5f, 0, 0}, sums[GROUPS] = {0}, expected[GROUPS] = {0};
  for (cl_uint item = 0; item < COUNT; item++) {
    values[item] = item * item;
    expected[item / GROUP] += weights[0] * (float)item + weights[1];
  }
  pass_buffer(context, kernel, 0, values, sizeof values);
  pass_buffer(context, kernel, 1, weights, sizeof weights);
  check(clSetKernelArg(kernel, 2, GROUP * sizeof(cl_float), NULL), "pass local memory");
  cl_mem results = pass_buffer(context, kernel, 3, sums, sizeof sums);
  check(clSetKernelArg(kernel, 4, sizeof count, &count), "pass the count");
  size_t items = GROUP * GROUPS, group = GROUP;
  check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL), "run the kernel");
  check(clEnqueueReadBuffer(queue, results, CL_TRUE, 0, sizeof sums, sums, 0, NULL, NULL),
        "read the sums");

  for (int index = 0; index < GROUPS; index++) {
    if (!(fabsf(sums[index] - expected[index]) <= 0.01f)) {
      fprintf(stderr, "sum %d is %g, not %g\n", index, sums[index], expected[index]);
      return 1;
    }
  }
  printf("sums %g %g %g %g\n", sums[0], sums[1], sums[2], sums[3]);
  return 0;
}
