// Loaded into cc1. It stops the compiler where its source runs out, and forks it there on request.
//
// The source's buffer ends in pages that cannot be read. Until something faults on them, nothing has
// seen the rest, so the process may go on with any rest. It knows nothing of clang but that this
// opens its last argument, and maps it. compiler.rs is the other side.

#define _GNU_SOURCE
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// Each order brings new files for the first descriptors. The command line names the later ones.
enum { CHANNEL = 0, LIFELINE = 3, TEXT = 4, FILES = 9 };

// What a report has in the place of an exit status.
enum { STOPPED = -1 };

enum { HASH_LENGTH = 32 };

struct order {
    // Of the source, with this order's text.
    uint64_t length;
    uint32_t forks;
    // The whole buffer is hashed before the first header is opened, so the guard waits until then.
    uint32_t guards_late;
    // Unless it is empty, the first of these hashes is to become the second wherever the heap has it.
    char hashes[2][HASH_LENGTH];
};

struct report {
    int64_t status, pid, cpu_microseconds, peak_kib;
};

static struct order order;
static const char *source_path;
static int source = -1;
static char *heap;

// The source's buffer, of which the first bytes are filled, and the end of the pages that are guarded.
static char *buffer, *guard_end;
static size_t filled;
static struct sigaction clangs_action;

static void require(int condition) {
    if (!condition) _exit(EXIT_FAILURE);
}

static void report(int status, void *unused) {
    (void)unused;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    int64_t seconds = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec;
    int64_t cpu = seconds * 1000000 + usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
    struct report report = {status, getpid(), cpu, usage.ru_maxrss};
    send(CHANNEL, &report, sizeof report, MSG_NOSIGNAL);
}

// Waits for an order, and returns in the process that is to carry it out.
static void take_order(void) {
    int files[FILES];
    for (;;) {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof files)];
        struct iovec data = {&order, sizeof order};
        struct msghdr message = {
            .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
        require(TEMP_FAILURE_RETRY(recvmsg(CHANNEL, &message, 0)) == sizeof order);
        struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
        require(rights && rights->cmsg_len == CMSG_LEN(sizeof files));
        memcpy(files, CMSG_DATA(rights), sizeof files);
        while (waitpid(-1, NULL, WNOHANG) > 0) {}
        if (!order.forks || fork() == 0) break;
        for (int i = 0; i < FILES; i++) close(files[i]);
    }
    // At the start, some of them have come under the very numbers that others need.
    for (int i = 0; i < FILES; i++) {
        int moved = fcntl(files[i], F_DUPFD, FILES);
        close(files[i]);
        files[i] = moved;
    }
    for (int i = 0; i < FILES; i++) require(dup2(files[i], i) == i && !close(files[i]));

    // The kernel kills this process as soon as nobody holds the other end of its lifeline.
    require(!fcntl(LIFELINE, F_SETOWN, getpid()) && !fcntl(LIFELINE, F_SETSIG, SIGKILL));
    require(!fcntl(LIFELINE, F_SETFL, O_ASYNC) && !poll(&(struct pollfd){.fd = LIFELINE}, 1, 0));
}

static void guard(void);

static void replace_hash(void) {
    char *found = heap, *end = sbrk(0);
    while ((found = memmem(found, (size_t)(end - found), order.hashes[0], HASH_LENGTH))) {
        found = mempcpy(found, order.hashes[1], HASH_LENGTH);
    }
}

static void on_fault(int signal, siginfo_t *fault, void *context) {
    (void)signal, (void)context;
    sigaction(SIGSEGV, &clangs_action, NULL);
    char *address = fault->si_addr;
    if (address < buffer + filled || address >= guard_end) return;
    // A fork would lack the other threads.
    require(syscall(SYS_gettid) == getpid());
    report(STOPPED, NULL);
    take_order();
    ssize_t more = (ssize_t)(order.length - filled);
    require(!mprotect(buffer + filled, (size_t)(guard_end - buffer) - filled, PROT_READ | PROT_WRITE));
    require(pread(TEXT, buffer + filled, (size_t)more, 0) == more);
    filled = order.length;
    if (order.hashes[0][0]) replace_hash();
    guard();
}

static void guard(void) {
    if (buffer + filled >= guard_end) return;
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    require(!sigaction(SIGSEGV, &action, &clangs_action));
    require(!mprotect(buffer + filled, (size_t)(guard_end - buffer) - filled, PROT_NONE));
}

static void *map(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}

// Gives clang a copy of the source, placed so that its first text ends with a page.
void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    if (buffer || file < 0 || file != source) return map(address, size, protection, flags, file, offset);
    size_t page = (size_t)getpagesize();
    char *pages = map(NULL, size + 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED);
    filled = order.length;
    buffer = pages + (page - filled % page) % page;
    guard_end = buffer + filled + (size - filled) / page * page;
    require(pread(TEXT, buffer, size, 0) == (ssize_t)size);
    if (!order.guards_late) guard();
    return buffer;
}

int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (source < 0 && source_path && !strcmp(path, source_path)) return source = dup(TEXT);
    if (buffer && order.guards_late) {
        order.guards_late = 0;
        guard();
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int open64(const char *, int, ...) __attribute__((alias("open")));
void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));

__attribute__((constructor)) static void start(int count, char **arguments) {
    source_path = arguments[count - 1];
    // LLVM's constructors have run, so the heap starts further down. Older glibcs lack mallinfo2.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    heap = (char *)sbrk(0) - mallinfo().arena;
    unsetenv("LD_PRELOAD");
    // It outlasts the compile that has started it, so it must not share that one's signals or pipes.
    setsid();
    take_order();
#ifdef SYS_close_range
    syscall(SYS_close_range, FILES, ~0U, 0);
#endif
    on_exit(report, NULL);
}
