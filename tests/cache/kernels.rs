//! Code generation kernel by kernel.

use super::{Built, Project};

/// The clangs whose kernels can be generated apart.
pub const NEWER_CLANGS: [u32; 2] = [19, 22];

/// Makes a module seem heavy: a string of 120 KB, and a template.
pub const BALLAST: &str = "#define X4(x) x x x x
__device__ char ballast[] = X4(X4(X4(X4(X4(X4(\"thirty bytes of a long string!\"))))));
template <int> void grows();
#define APART __device__ __attribute__((noinline))
#define SHARED __attribute__((shared))
#define LANE __builtin_amdgcn_workitem_id_x()
";

/// With the one that each source has, these are six. They use all that kernels may share.
pub const KERNELS: &str = "__device__ int counter = 1;
static __device__ const int primes[9] = {2, 3, 5, 7, 11, 13, 17, 19, 23};
static APART float smooth(const float* p, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum = sum * p[i] + p[i + n] / (1 + sum * sum);
  return sum;
}
template <int N> __global__ void staged(float* p, int n) {
  SHARED float left[64], right[64];
  left[LANE] = p[LANE] * N + p[n];
  right[LANE] = p[N];
  __builtin_amdgcn_s_barrier();
  p[LANE] = left[n] * right[n] + primes[n] + smooth(p, n);
}
template __global__ void staged<1>(float*, int);
template __global__ void staged<2>(float*, int);
template __global__ void staged<3>(float*, int);
__global__ void counts(int* p) { asm volatile(\"s_nop 1\"); *p = counter++ * 7; }
extern \"C\" __global__ void spells(char* p, int n) { *p = \"a string\"[n]; }
";

pub fn heavy(version: u32, flags: &str, kernels: &str) -> Project {
    let mut project = Project::new(flags);
    project.version = version;
    project.source("", &format!("{BALLAST}{kernels}"));
    project
}

/// `gpu` may have more flags after it.
pub fn on_gpu(version: u32, gpu: &str, kernels: &str) -> Project {
    heavy(version, &format!("--no-offload-arch=gfx906 --offload-arch={gpu}"), kernels)
}

impl Project {
    fn with_kernels(&self, kernels: &str) -> Built {
        self.source("", &format!("{BALLAST}{kernels}")).build()
    }
}

impl Built {
    /// Requires that the module came in parts, with so many kernels' code made anew and at hand.
    #[track_caller]
    pub fn generated(self, new: u64, reused: u64) -> Self {
        self.counts("kernel_misses", new).counts("kernel_hits", reused).counts("reruns", 0)
    }

    #[track_caller]
    fn in_one_piece(self, why: &str) -> Self {
        self.counts("kernel_misses", 0).counts("kernel_hits", 0).says(why)
    }
}

fn assert_only_new_code_is_generated(version: u32, flags: &str) {
    let project = on_gpu(version, &format!("gfx1030 {flags}"), KERNELS);
    project.build().generated(6, 0).says("kernel by kernel: generated 6 of 6");
    let edited = KERNELS.replace("* 7", "* 9");
    project.with_kernels(&edited).generated(1, 5);

    // Names, places and the order of the template's instances are not in the keys.
    let renamed = edited.replace("<int N>", "<int N, class = void>").replace("left", "first");
    let moved = format!("\n\nstruct Unused;\n{}", renamed.replace("staged<1>", "staged<4>"));
    project.with_kernels(&moved.replace("staged<3>", "staged<1>")).generated(1, 5);
}

#[test]
fn an_edit_generates_only_its_own_kernels_on_each_clang() {
    for version in NEWER_CLANGS {
        assert_only_new_code_is_generated(version, "");
    }
}

#[test]
fn under_fast_math_too() {
    for version in NEWER_CLANGS {
        assert_only_new_code_is_generated(version, "-ffast-math");
    }
}

#[test]
fn the_object_is_the_same_for_each_family_of_gpus_and_each_layout() {
    for (version, gpu) in [
        (19, "gfx1030 -O3 -mcode-object-version=4"),
        (19, "gfx1100 -Os -ffunction-sections -fdata-sections"),
        (19, "gfx906:xnack+ -O1 -fvisibility=hidden -fno-ident"),
        (19, "gfx1030 -mwavefrontsize64 -ffp-contract=fast -fno-builtin"),
        (19, "gfx908 --offload-new-driver"),
        (22, "gfx1201 -fPIC"),
    ] {
        on_gpu(version, gpu, KERNELS).build().generated(6, 0);
    }
}

/// Two instances, which differ in their launch bounds if `bounds` does.
fn bounded(bounds: [u32; 2]) -> String {
    let kernel = "template <int N, int> __attribute__((amdgpu_flat_work_group_size(1, N)))
        __global__ void copies(long* p) { for (int i = 0; p[i]; i++) p[LANE + i] = p[LANE * i]; }";
    let instance =
        |(index, bound)| format!("template __global__ void copies<{bound}, {index}>(long*);");
    [kernel.into()].into_iter().chain(bounds.iter().enumerate().map(instance)).collect()
}

#[test]
fn kernels_stay_together_where_llvm_remembers_their_registers() {
    on_gpu(19, "gfx90a", &bounded([512, 1024])).build().generated(3, 0);
    on_gpu(19, "gfx90a", &bounded([256, 1024])).build().in_one_piece("with and without AGPRs");
    on_gpu(19, "gfx942", KERNELS).build().in_one_piece("with and without AGPRs");
    on_gpu(22, "gfx942", &bounded([1024, 1024])).build().generated(2, 1);
    on_gpu(22, "gfx906", &bounded([512, 1024])).build().in_one_piece("differ in launch bounds");
    let own_feature =
        "__attribute__((target(\"xnack\"))) __global__ void a(int* p) { *p = p[p[1]]; }";
    heavy(19, "", own_feature).build().in_one_piece("its own xnack").counts("reruns", 0);
    heavy(15, "", KERNELS).build().in_one_piece("no kernel split: before clang 19");
}

#[test]
fn a_store_waits_as_it_would_after_another_kernels_load() {
    let loads = "__global__ void loads(int* p) { p[LANE] = flag; }";
    let stores = "__global__ void stores(int* p, int n) { flag = LANE; p[LANE] = n; }";
    let project = heavy(19, "", "");
    project.with_kernels(&format!("__device__ int flag; {loads}{stores}")).generated(3, 0);
    project.with_kernels(&format!("__device__ int flag; {stores}{loads}")).generated(2, 1);
}

#[test]
fn a_kernel_that_repeats_another_is_generated_once_in_any_file() {
    let repeats = "extern \"C\" __global__ void again(char* p, int n) { *p = \"a string\"[n]; }";
    let project = heavy(19, "", &format!("{KERNELS}{repeats}"));
    project.build().generated(6, 1);

    project.write("b.hip", project.text("a.hip").replace("staged", "other").replace("* 7", "* 9"));
    let other = project.fatcc(&format!("{} -c b.hip", project.flags)).on(project.version);
    other.env("FATCC_EXPLAIN", "1").env("FATCC_VERIFY", "1").ok().says("generated 1 of 7");
}

#[test]
fn shared_variables_whose_names_change_order_make_another_kernel() {
    let project = heavy(19, "", KERNELS);
    project.build();
    project.with_kernels(&KERNELS.replace("left", "zleft")).generated(3, 3);
}

#[test]
fn many_kernels_come_in_several_batches() {
    let many = "template <int N> __global__ void sums(float* p) {
          _Pragma(\"unroll\") for (int i = 0; i < 120; i++) p[i * N] += p[i + LANE] * N;
        }
        template <int... N> const void* all[] = {(void*)sums<N>...};
        const void** used = all<1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14>;";
    let mut project = heavy(19, "", many);
    project.variables.push(("FATCC_JOBS", "4".into()));
    let built = project.build().generated(15, 0);
    let batches = built.ran.stderr.matches("fatcc: generate a.hip for gfx906").count();
    assert!(batches > 3, "{}", built.ran);
}

#[test]
fn callers_that_shape_their_callee_give_the_same_code() {
    let bounded = "static APART int spin(int* p) {
          int v[40]; for (int& x : v) x = p[*p++]; int s = 0; for (int x : v) s = s * x + p[x]; return s; }
        template <int N> __attribute__((amdgpu_flat_work_group_size(1, N))) __global__ void bound(int* p) { *p = spin(p); }
        template __global__ void bound<64>(int*);
        template __global__ void bound<1024>(int*);";
    let tail = "static APART int get(int* p) { return p[*p]; }
        __global__ void global_only(int* p) { *p = get(p); }
        __global__ void with_local(int* p) { int own[9] = {}; own[*p] = 1; *p = get(own); }";
    for version in NEWER_CLANGS {
        on_gpu(version, "gfx1030", &format!("{bounded}{tail}")).build().generated(5, 0);
    }
}

#[test]
fn code_that_is_not_listed_is_generated_in_one_piece() {
    for (why, kernels) in [
        ("an indirect call", "__global__ void a(void (**f)(int)) { (*f)(1); }"),
        (
            "the address of big",
            "APART void big(int* p) { *p = 1; } __global__ void a(void (**f)(int*)) { *f = big; }",
        ),
        (
            "a use outside a kernel of the shared",
            "APART int f(int i) { SHARED int s[9]; s[i] = i; return s[1]; } __global__ void a(int* p) { *p = f(*p); }",
        ),
        ("the assembly `l${:uid}:`", "__global__ void a() { asm volatile(\"l%=:\" :); }"),
        ("the assembly `.p2align 9`", "__global__ void a() { asm volatile(\".p2align 9\"); }"),
        (
            "the recursive function",
            "APART int f(int n) { return n < 2 ? n : f(n - 1) * f(n - 2); } __global__ void a(int* p) { *p = f(*p); }",
        ),
        ("the assembly `.data`", "__global__ void a() { asm volatile(\"s_nop 1 ; x\\r.data\\r.text\"); }"),
        ("a kernel of another form", "__global__ void a() { __builtin_unreachable(); }"),
        (
            "code with a large alignment",
            "__global__ void a(int* p) { *p = 1; } static APART __attribute__((aligned(1024))) int f(int* p) { return p[*p]; }
            __global__ void b(int* p) { *p = f(p); }",
        ),
        (
            "a use of a variable that the code generator removes",
            "static __device__ int v[4]; __global__ void a(int* p) { __builtin_assume(p != v); *p = 1; }",
        ),
        (
            "several choices among addresses in shared memory",
            "__global__ void a(int* p) { SHARED int s[64]; int *u = s + 5, *w = s + 3;
              while (p[4]) { __builtin_amdgcn_s_barrier(); if (p[2]) { __builtin_amdgcn_s_barrier(); *u++ = *w++; } } }",
        ),
        ("a section for", "__attribute__((section(\".own\"))) __global__ void a() {}"),
        ("the intrinsic", "__global__ void a(long* p) { *p = __builtin_amdgcn_s_getpc(); }"),
    ] {
        heavy(19, "", kernels).build().in_one_piece(why);
    }
}

#[test]
fn a_module_that_was_refused_is_not_tried_at_each_edit() {
    let indirect = "__global__ void a(void (**f)(int)) { (*f)(1); }";
    let project = heavy(19, "", indirect);
    project.build().says("fatcc: optimise");
    project.with_kernels(&indirect.replace('1', "2")).ran.omits("fatcc: optimise");
}

#[test]
fn some_options_and_light_modules_are_left_whole() {
    heavy(19, "-gline-tables-only", KERNELS).build().in_one_piece("no kernel split: it has -g");
    heavy(19, "-O0", KERNELS).build().in_one_piece("no kernel split: it has -O0");
    let light = Project::new("");
    let macros = BALLAST.replace("= X4(X4(X4(X4(", "= ((((");
    light.source("", &format!("{macros}{KERNELS}")).build().ran.omits("kernel by kernel");
    heavy(19, "", "").build().ran.omits("kernel by kernel");
}

#[test]
fn what_a_part_says_is_reported_by_the_plain_job() {
    let fails = "__global__ void f() { asm volatile(\"s_nonsense\"); }";
    let built = heavy(19, "", &format!("{KERNELS}{fails}")).build_fails();
    built.in_one_piece("a part failed").says("a.hip:").says("error: invalid instruction");
    let warns = "__global__ void f() { asm volatile(\"s_nop 0\" ::: \"exec\"); }";
    let built = heavy(19, "", &format!("{KERNELS}{warns}")).build();
    built.in_one_piece("a part printed").says("clobber list contains reserved registers");
}

#[test]
fn the_setting_turns_it_off_and_ends_the_use_of_its_results() {
    let mut project = heavy(19, "", KERNELS);
    project.build().generated(6, 0);
    project.variables.push(("FATCC_SPLIT", "off".into()));
    project.build().in_one_piece("FATCC_SPLIT is off").counts("back_end_misses", 1);
    project.variables.clear();
    project.build().hit();
}

#[test]
fn a_clang_that_fails_the_canary_is_left_alone() {
    let project = heavy(19, "-Xarch_device -fno-ident -Xclang -funwind-tables=2", KERNELS);
    project.build().in_one_piece("this clang fails the canary").says("fatcc: canary");
    let built = project.with_kernels(&KERNELS.replace("* 7", "* 9"));
    built.ran.omits("fatcc: canary").omits("fatcc: optimise");
}

#[test]
fn the_canary_runs_once_for_a_clang_and_its_options() {
    let project = on_gpu(22, "gfx1100", KERNELS);
    project.build().says("fatcc: canary");
    project.with_kernels(&KERNELS.replace("* 7", "* 9")).ran.omits("fatcc: canary");
}
