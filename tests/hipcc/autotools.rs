//! Autoconf, Automake and libtool, with hipcc as the C++ compiler.

use super::kit::{Kit, bare_flags};

const CONFIGURE: &str = "
AC_INIT([a demo], [1], [], [demo])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CXX
LT_INIT([disable-static])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
";

const MAKEFILE: &str = "
lib_LTLIBRARIES = libkernel.la
libkernel_la_SOURCES = kernel.cpp
libkernel_la_LDFLAGS = -no-undefined -Wl,--no-undefined
bin_PROGRAMS = demo
demo_SOURCES = main.cpp
demo_LDADD = libkernel.la
";

#[test]
fn libtool_builds_a_shared_library_of_kernels() {
    let kit = Kit::awkward();
    kit.write("configure.ac", CONFIGURE).write("Makefile.am", MAKEFILE);
    kit.tool("autoreconf", "--install").ok();
    kit.in_shell("./configure CC=fatcc CXX=hipcc")
        .env("CXXFLAGS", bare_flags())
        .ok()
        .prints("dependency style of hipcc... gcc3")
        .prints("hipcc PIC flag -fPIC -DPIC works... yes");
    kit.assert_rebuilds(".libs/libkernel.so", || kit.in_shell("make"));
    kit.assert_runs("demo");
}
