SHELL := /bin/bash
PREFIX ?= /usr/local
CARGO ?= cargo

target := $(or $(CARGO_TARGET_DIR),target)
release := $(target)/release
share := $(DESTDIR)$(PREFIX)/share
export PATH := $(PATH):/usr/sbin:$(abspath target/tools/buildbox)
suite := $(CARGO) test --locked --test suite --
build_all := $(CARGO) build --locked --all-targets
debian13_tests := hipcc::debian_13 hipcc::autotools hipcc::make hipcc::meson hipcc::pytorch

.PHONY: build demo lint test tools-and-lint head-start test-newest test-nvidia test-buildgrid \
	test-debian13 test-load test-differential bench bench-history manual install

build:
	$(CARGO) build --locked --release

demo:
	@scripts/install demo
	$(CARGO) build --locked --release
	$(release)/fatcc -O3 --offload-arch=gfx906,gfx908,gfx90a,gfx1030 examples/saxpy.hip -o $(target)/saxpy
	$(target)/saxpy
	$(release)/fatctl inspect --kernels $(target)/saxpy

lint:
	@scripts/install test
	scripts/lint

# One test more than there are cores fills the time in which another waits for a timeout or a server.
test: export RUST_TEST_THREADS ?= $(shell expr $$(nproc) + 1)
test: export RUSTC_WORKSPACE_WRAPPER := $(abspath scripts/clippy-rustc)
test:
	@$(MAKE) --no-print-directory -j2 tools-and-lint head-start
	$(build_all)
	$(CARGO) test --locked

tools-and-lint:
	@scripts/install test
	@scripts/install-conda cmake 'cmake>=4'
	scripts/lint --no-clippy

# It may fail for want of a tool that is still being installed, so only the next build counts.
head-start:
	-MAKEFLAGS= $(build_all)

test-newest:
	@scripts/install test
	@scripts/install-conda clang23 clangxx=23
	NEWEST_CLANG=$(abspath target/tools/clang23/bin/clang) $(suite) --ignored newest

test-nvidia:
	@scripts/install test
	@scripts/install-conda cuda cuda-{nvcc-impl,cudart-dev,profiler-api,driver-dev,cuobjdump}=12.4
	CUDA_PATH=$(abspath target/tools/cuda) $(suite) --ignored hipcc::nvidia

test-buildgrid:
	@scripts/install test
	@scripts/install-conda buildgrid python=3.13 pip
	target/tools/buildgrid/bin/python -m pip install --quiet buildgrid==0.9.1
	PATH="$$PATH:$(abspath target/tools/buildgrid/bin)" $(suite) --ignored remote::buildgrid

# The programs are built here, and only the tests run in the root.
test-debian13:
	@scripts/install roots
	$(CARGO) test --locked --test suite \
		--config 'target."cfg(all())".runner = ["$(abspath scripts/in-debian)", "trixie"]' \
		-- --include-ignored $(debian13_tests)

test-load:
	@scripts/install test
	$(CARGO) build --locked
	scripts/load $(target)/debug

test-differential: SEEDS ?= 2000
test-differential: FIRST ?= 0
test-differential: $(if $(PROGRAMS),,build)
	@scripts/install test
	DIFFERENTIAL_SEEDS=$(SEEDS) DIFFERENTIAL_FIRST=$(FIRST) \
		DIFFERENTIAL_PROGRAMS=$(or $(PROGRAMS),$(release)) \
		$(suite) --ignored --nocapture differential::many_seeds

bench:
	@scripts/install bench
	$(CARGO) bench --locked --bench peers -- $(GROUPS)

bench-history:
	$(CARGO) bench --locked --bench history -- \
		$(if $(CHECKOUT),--checkout "$(CHECKOUT)") $(if $(COMMANDS),--commands "$(COMMANDS)") \
		$(if $(RANGE),--range "$(RANGE)") $(if $(JOBS),--jobs "$(JOBS)") \
		$(if $(PROGRAMS),--programs "$(PROGRAMS)") $(if $(KEEP),--keep "$(KEEP)") \
		$(if $(ALONE),--alone) $(if $(WARM),--warm) $(FILES)

manual:
	$(CARGO) run --quiet --bin fatctl -- manual fatcc >man/fatcc.1
	$(CARGO) run --quiet --bin fatctl -- manual fatctl >man/fatctl.1

# Under sudo, cargo may be out of reach; then `make` must have built the programs.
install: $(if $(and $(SUDO_USER),$(wildcard $(release)/fatcc)),,build)
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $(release)/fatcc $(release)/fatctl
	ln -sf fatcc "$(DESTDIR)$(PREFIX)/bin/fatcc++"
	install -D -m 644 -t "$(share)/man/man1" man/fatcc.1 man/fatctl.1
	install -d "$(share)/bash-completion/completions" "$(share)/zsh/site-functions" \
		"$(share)/fish/vendor_completions.d"
	set -e; umask 022; for name in fatcc fatctl; do \
		$(release)/fatctl completions bash $$name >"$(share)/bash-completion/completions/$$name"; \
		$(release)/fatctl completions zsh $$name >"$(share)/zsh/site-functions/_$$name"; \
		$(release)/fatctl completions fish $$name >"$(share)/fish/vendor_completions.d/$$name.fish"; \
	done
