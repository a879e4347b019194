//! `toolchains/kernels.toml`, held to the real tools.

use super::kernels::{NEWER_CLANGS, on_gpu};
use super::option_tables::{fits, list};

const TABLE: &str = include_str!("../../toolchains/kernels.toml");

/// Each line of these becomes a kernel of its own.
const EVERYWHERE: &str = "\
*i = B(workgroup_id_y)() + B(workgroup_size_x)() + *(int*)B(implicitarg_ptr)() + *(int*)B(queue_ptr)()
*i = B(is_shared)(*(void**)i) + B(is_private)(*(void**)f) + B(mbcnt_lo)(~0, 0)
*i = B(uicmp)(i[LANE], 1, 32) + B(readfirstlane)(i[LANE]) + B(readlane)(i[LANE + 1], 2)
*i = B(ds_bpermute)(i[1], i[2]) + B(ds_permute)(i[3], i[4]) + B(ds_swizzle)(i[5], 1)
*i = B(mov_dpp)(i[LANE], 1, 15, 15, false) + B(update_dpp)(0, i[LANE], 2, 15, 15, true)
B(s_barrier)(), B(wave_barrier)(), B(s_waitcnt)(0), B(s_sleep)(1), B(s_sendmsg)(1, *i)
B(s_setprio)(1), B(sched_barrier)(0), *i = B(s_getreg)(1) + B(alignbyte)(i[1], i[2], i[3])
*f = B(cosf)(f[1]) + B(sinf)(f[2]) + B(fmed3f)(f[1], f[2], f[3]) + B(fractf)(f[4]) + B(rcpf)(f[5])
*f = B(rsqf)(f[1]) + B(sqrtf)(f[2]) + B(frexp_mantf)(f[3]) + B(ldexpf)(f[4], *i) + B(trig_preop)(*f, *i)
*i = B(classf)(*f, i[1]) + B(cvt_pk_u8_f32)(*f, 1, 2) + B(perm)(i[1], i[2], i[3]) + B(ubfe)(*i, 2, i[4]) + B(sbfe)(*i, 3, i[5])
*i = __builtin_bitreverse32(i[1]) + __builtin_bswap32(i[2]) + __builtin_clz(i[3]) + __builtin_ctz(i[4]) + __builtin_popcount(i[5])
*i = __builtin_rotateleft32(i[1], i[2]) + __builtin_rotateright32(i[3], i[4]) + __builtin_abs(i[5])
*i = __builtin_add_overflow(i[1], i[2], i + 3) + __builtin_mul_overflow(i[4], i[5], i + 6)
*f = __builtin_ceilf(f[1]) + __builtin_floorf(f[2]) + __builtin_rintf(f[3]) + __builtin_roundf(f[4]) + __builtin_truncf(f[5])
*f = __builtin_fmaf(f[1], f[2], f[3]) + __builtin_copysignf(f[4], f[5]) + __builtin_fmaxf(f[6], __builtin_fminf(*f, f[7]))
*f = __builtin_exp2f(f[1]) + __builtin_log2f(f[2]) + __builtin_sqrtf(f[3]) + __builtin_canonicalizef(f[4]) + __builtin_powif(*f, 5)
__builtin_memcpy(i, f, i[1]), __builtin_memmove(i, i + 9, 500), __builtin_memset(f, 1, i[2])
int own[99]; for (int& x : own) x = *i++; __builtin_assume(*i > 0); *f = own[*i]
__atomic_fetch_add(f, 1.f, 0), __atomic_fetch_nand(i, 1, 2), __atomic_fetch_max(i + 1, 3, 5), __sync_bool_compare_and_swap(i, 1, 2)
B(fence)(__ATOMIC_RELEASE, \"agent\"); __builtin_nontemporal_store(1, i); if (*f) __builtin_trap()
__builtin_debugtrap(), __builtin_prefetch(f + 9), *i = __builtin_readcyclecounter() + *__builtin_align_down(i, 64)
*f = __builtin_roundevenf(f[1]) + B(div_fixupf)(f[2], f[3], f[4]) + B(sad_u8)(i[1], i[2], i[3]) + B(fcmpf)(*f, 1, 4)
if (__builtin_unpredictable(*i)) B(endpgm)(); B(fence)(__ATOMIC_ACQUIRE, \"workgroup\", \"local\"); *f = 1
*i = B(raw_buffer_load_b32)(B(make_buffer_rsrc)(f, 0, 64, 0), LANE, 0, 0)
switch (*i) { case 1: *f = 2; break; case 2: f[1] = 3; break; case 7: f[i[1]] = 1; break; case 9: i[4] = 1; }
*(long*)i = *(long*)f / i[5] + (__int128)i[2] * *(long*)i % 8; *(double*)f /= (_Float16)f[9]
";

const GFX90A: &str = "\
typedef float V __attribute__((ext_vector_type(4))); *(V*)f = B(mfma_f32_4x4x1f32)(f[8], f[9], *(V*)f, 0, 0, 0)
*i = B(sdot4)(i[1], i[2], i[3], false) + B(udot4)(i[4], i[5], i[6], true) + B(s_memtime)() + B(s_memrealtime)()
B(ds_gws_barrier)(*i, 0)
asm(\"v_add_f32 %0, %1, 1.0\" : \"=v\"(*f) : \"v\"(f[LANE])); asm volatile(\"ds_nop\\n s_nop 0 ; a comment\")
";

const GFX1100: &str = "\
typedef float V __attribute__((ext_vector_type(8))); typedef _Float16 H __attribute__((ext_vector_type(16))); *(V*)f = B(wmma_f32_16x16x16_f16_w32)(*(H*)i, ((H*)i)[1], *(V*)f)
*i = B(permlane16)(i[1], i[2], i[3], i[4], false, false) + B(sudot4)(true, i[5], false, i[6], 0, false) + B(ballot_w32)(i[LANE])
";

fn assert_exact(version: u32, gpu: &str, bodies: &str) {
    let mut kernels = "#define B(name) __builtin_amdgcn_##name\n".to_owned();
    for (number, body) in bodies.lines().enumerate() {
        let body = format!("\n#ifdef __HIP_DEVICE_COMPILE__\n{body};\n#endif\n");
        kernels += &format!("__global__ void k{number}(int* i, float* f) {{{body}}}\n");
    }
    on_gpu(version, gpu, &kernels).build().generated(bodies.lines().count() as u64 + 1, 0);
}

#[test]
fn the_listed_instructions_and_intrinsics_give_the_same_code_in_parts() {
    for version in NEWER_CLANGS {
        assert_exact(version, "gfx90a", &[EVERYWHERE, GFX90A].concat());
    }
    assert_exact(19, "gfx1100", &[EVERYWHERE, GFX1100].concat());
}

#[test]
fn each_listed_option_of_llvms_is_one_that_the_cache_takes() {
    let cached = list(include_str!("../../toolchains/backend.toml"), "llvm");
    for entry in list(TABLE, "llvm-options") {
        assert!(cached.iter().any(|option| fits(&entry, option)), "{entry}");
    }
}
