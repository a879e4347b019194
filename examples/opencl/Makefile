# Runs a kernel on the CPU with PoCL. On Debian: apt-get install pocl-opencl-icd ocl-icd-opencl-dev

FATCC ?= fatcc
FATCTL ?= fatctl

# PoCL reads no bitcode that is newer than its own LLVM, which is 15 in Debian 12.
export FATCC_CLANG ?= clang-15

.PHONY: check clean

check: run group_sum.bc
	$(FATCTL) inspect group_sum.bc --kernel group_sum
	./run group_sum.bc

group_sum.bc: group_sum.cl
	$(FATCC) --target=spir64 -cl-std=CL3.0 -cl-kernel-arg-info -c $< -o $@

run: run.c
	$(FATCC) -Wall -Wextra -Werror $< -o $@ -lOpenCL -lm

clean:
	rm -f run group_sum.bc
