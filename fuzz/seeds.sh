#!/bin/sh
# Fills corpus/ with small sound files, from which a fuzzer reaches the depths of each reader.
set -eu
corpus=$(cd "$(dirname "$0")" && pwd)/corpus
canary=$corpus/../../driver/speedup/kernels/canary.hip
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# seed TARGET FILE...
seed() {
    dir=$corpus/$1
    shift
    mkdir -p "$dir"
    cp "$@" "$dir"
}

# hip CLANG FLAG...
hip() {
    "$@" -nogpuinc -nogpulib -fhip-new-launch-api -O2 -fPIC --offload-arch=gfx906 -c a.hip
}

# bundle BUNDLER FLAG...
bundle() {
    "$@" -targets=host-x86_64-pc-linux-gnu,hip-amdgcn-amd-amdhsa--gfx906 -input=a.hip -input=note
}

cat >a.hip <<'END'
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
template<class T> __attribute__((global)) void fill(T* data, T value) { *data = value; }
template __attribute__((global)) void fill(float*, float);
END

hip clang-19 --offload-arch=gfx1030 -o a.o
hip clang-19 --offload-arch=gfx1030 -fgpu-rdc -o rdc.o
hip clang-19 --offload-arch=gfx1030 -fgpu-rdc --offload-new-driver -o new.o
printf placeholder >placeholder
hip clang-19 --cuda-host-only -Xclang -fcuda-include-gpubinary -Xclang placeholder -o host.o
clang-19 -shared -nostdlib -Wl,--build-id,-z,noseparate-code a.o -o a.so
seed elf a.o rdc.o new.o host.o a.so

ar rc a.a rdc.o
seed archive a.a

objcopy --dump-section .llvm.offloading=offload new.o
# None of these clangs writes version 2. This has two entries, which share their strings.
perl -e 'print pack("H8 V Q3 (v v V Q4)2 Q3 a16 a8", "10ff10ad", 2, 160, 32, 2,
    (map { (1, 4, 0, 112, 1, $_, 4) } 152, 156), 136, 141, 6, "arch\0gfx906", "code")' >offload2
seed offload offload offload2

hip clang-15 -mcode-object-version=2 --cuda-device-only --no-gpu-bundle-output -o v2.co
hip clang-15 -mcode-object-version=4 --cuda-device-only --no-gpu-bundle-output -o v4.co
seed code_object v2.co v4.co

# A kpack archive with the byte "x" as a blob and as a zstd frame, and a table that picks either.
for scheme in none zstd-per-kernel; do
    perl -e 'sub text { chr(0xa0 + length $_[0]) . $_[0] }
        sub table { chr(0x80 + @_ / 2) . join "", map { $_ % 2 ? $_[$_] : text($_[$_]) } 0 .. $#_ }
        print pack("a4 V Q V V H20", "KPAK", 1, 34, 1, 10, "28b52ffd200109000078"), table(
            compression_scheme => text($ARGV[0]), zstd_offset => chr(16), zstd_size => chr(18),
            blobs => "\x91" . table(offset => chr(33), size => chr(1)),
            toc => table("a#0" => table(gfx906 => table(ordinal => chr(0)))))' "$scheme" \
        >"$scheme.kpack"
    seed kpack "$scheme.kpack"
done

echo 'kernel void k(global const float* p, uint n) {}' >k.cl
clang-15 --target=spir64 -cl-kernel-arg-info -Xclang -no-opaque-pointers -emit-llvm -c k.cl
llvm-spirv-15 k.bc -o k.spv
clang-19 --target=nvptx64-nvidia-nvcl -march=sm_70 -S k.cl -o k.ptx
seed module k.bc k.spv k.ptx

for clang in clang-19 clang-22; do
    "$clang" -nogpuinc -nogpulib -O2 --offload-arch=gfx906 --cuda-device-only -S -emit-llvm \
        -Xclang -emit-llvm-uselists "$canary" -o "$clang.ll"
    seed printed_module "$clang.ll"
done

# A frame with the stubs of one gap, and then a batch with its kernel.
cat >both.ll <<'END'
@v = protected addrspace(1) global i32 1
define internal void @f() noinline {
  store volatile i32 1, ptr addrspace(1) @v
  ret void
}
define amdgpu_kernel void @k() {
  store volatile i32 2, ptr addrspace(1) @v
  call void @f()
  ret void
}
END
{
    sed 's/@k/@kept/' both.ll
    cat <<'END'
@__fatcc_anchors = addrspace(1) global ptr addrspace(1) @v, section ".__fatcc_anchors"
$__fatcc_gap0 = comdat any
define amdgpu_kernel void @__fatcc_gap0() comdat {
  call void asm sideeffect "__fatcc_gap0.label:", ""()
  ret void
}
define amdgpu_kernel void @__fatcc_text0() { ret void }
END
} >frame.ll
for clang in clang-19 clang-22; do
    generate="$clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -w -O2 -Xclang -disable-llvm-passes -c"
    $generate frame.ll
    $generate -ffunction-sections -fdata-sections both.ll
    cat frame.o both.o >"$clang.objects"
    seed merge "$clang.objects"
done

# The metadata follows the note's header and its padded name.
llvm-objcopy-19 --dump-section .note=note v4.co
tail -c +21 note >metadata
seed metadata metadata

bundle clang-offload-bundler-19 -type=bc -output=plain
seed plain plain

bundle clang-offload-bundler-19 -type=ii -output=text
seed text text

bundle clang-offload-bundler-19 -type=bc -compress -output=v2
bundle clang-offload-bundler-22 -type=bc -compress -output=v3
# None of these bundlers writes version 1, or zlib.
perl -MCompress::Zlib -MDigest::MD5=md5 -0777 \
    -ne 'print pack("a4 v v V a8", "CCOB", 1, 0, length, md5($_)), compress($_)' plain >v1
seed compressed v1 v2 v3

printf '%s\0' -x hip -Xarch_gfx906 -DA --offload-arch=gfx90a:xnack- -Wp,-MD,d -cl-std=CL2.0 \
    -fkernel-arg-info -Werror -MT t --sectalign a b c -o a.o -c -- a.hip b.cl >options
seed options options
printf '%s\n' "-DA='b c' \"d\\\"\" \\" '# e' >response
seed response_file response
printf 'hip || !(opencl >= 2.0 && c)' >condition
seed condition condition
hip clang-19 -### 2>transcript
seed transcript transcript
printf '%s\n' "x: a\\ b \$\$c \\#d \\" '  e' >depfile
seed depfile depfile
