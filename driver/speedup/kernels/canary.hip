// Has each kind of thing that the merger must put in its place. It needs no header and no library.

#define KERNEL __attribute__((global)) void
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
#define THREAD __builtin_amdgcn_workitem_id_x()

DEVICE int counter = 3;
DEVICE int zeroed;
DEVICE int* pointer = &counter;
static DEVICE int local;
static DEVICE const int table[12] = {5, 1, 9, 4, 7, 2, 8, 3, 6, 11, 0, 10};
__attribute__((constant)) float weights[4] = {1, 2, 3, 4};

// Its loop is of a size that some GPUs align.
static DEVICE __attribute__((noinline)) float smooth(const float* p, int n) {
    float sum = 0;
#pragma nounroll
    for (int i = 0; i < n; i++) sum = sum * p[i] + p[i + n] / (1 + sum * sum);
    return sum;
}

template <int N> KERNEL staged(float* p, int n) {
    SHARED float second[64], first[64];
    first[THREAD] = p[THREAD] * weights[n] + N;
    second[THREAD] = p[n];
    __builtin_amdgcn_s_barrier();
    p[THREAD] = first[n] * second[n] + table[n];
}
template KERNEL staged<1>(float*, int);

KERNEL spells(char* p, int n) { *p = "a string"[n] + "another"[n]; }
KERNEL counts(int* p) { *p = __atomic_fetch_add(&local, 1, 0) + weights[1]; }
KERNEL calls_first(float* p, int n) { *p = smooth(p, n); }
KERNEL calls_too(float* p, int n) { p[1] = smooth(p, n + zeroed) * p[2] - p[3]; }
template KERNEL staged<2>(float*, int);
KERNEL repeats(int* p) { *p = __atomic_fetch_add(&local, 1, 0) + weights[1]; }

extern "C" KERNEL is_dynamic(float* p, int n) {
    extern SHARED float dynamic[];
    dynamic[n] = *p;
    __builtin_amdgcn_s_barrier();
    *p = dynamic[1] * dynamic[2] + *pointer;
}

static DEVICE __attribute__((noinline)) int twice(int x) { return x * zeroed; }
static DEVICE __attribute__((noinline)) void count(int x) { counter += x; }
template <int N> KERNEL calls_two(int* p) { count(N), *p = twice(p[N]); }
template KERNEL calls_two<1>(int*);
template KERNEL calls_two<2>(int*);
KERNEL ends_text(int* p) { *p = twice(*p); }
