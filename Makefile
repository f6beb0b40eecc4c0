# Each target installs the Debian packages that it needs and that are missing.
# CUDA=OFF leaves out the CUDA plug-in even if there is an nvcc. GPU_ARCHITECTURES=80,90 names the
# GPUs to compile it for; by default that is this machine's, or else 75.
BUILD ?= build
CUDA ?= ON
JOBS ?= $(shell nproc)

BUILD_PACKAGES = g++ cmake ninja-build ccache protobuf-compiler libprotobuf-dev libabsl-dev \
  libhwy-dev libcli11-dev libsimdjson-dev zlib1g-dev \
  libminizip-dev libcsv-dev libxxhash-dev libeigen3-dev libboost-dev pkg-config
# Only training on several ranks needs these.
MPI_PACKAGES = openmpi-bin libopenmpi-dev
TEST_PACKAGES = $(BUILD_PACKAGES) libgtest-dev libgmock-dev libbenchmark-dev python3-dev python3-numpy \
  graphviz qemu-user $(MPI_PACKAGES) mpich libmpich-dev
SANITIZE_PACKAGES = $(TEST_PACKAGES) clang libclang-rt-dev llvm
LINT_PACKAGES = git clang-format clang-tidy

# Lets checkouts in different folders share compiled files.
export CCACHE_BASEDIR = $(CURDIR)

CMAKE_OPTIONS = -DLODE_WITH_CUDA=$(CUDA) -DCMAKE_CUDA_ARCHITECTURES=$(GPU_ARCHITECTURES) $(CMAKE_FLAGS)
CONFIGURE = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING --no-warn-unused-cli $(CMAKE_OPTIONS)
COMPILE = cmake --build $(BUILD) -j $(JOBS)
DEMO = $(BUILD)/demo

PYTHON = $(CURDIR)/.venv/bin/python

.PHONY: all programs sdk bench bench-training bench-module demo test test-programs sanitize fuzz asan-programs lint docs wheel aarch64 gpu-bundle clean

all: programs
	$(COMPILE) --target paddle_api

# All but Paddle's C and C++ APIs, whose static dependencies take minutes to build the first time.
programs:
	@tools/dev/install-packages $(BUILD_PACKAGES)
	$(CONFIGURE) -DLODE_BUILD_TESTS=OFF -DLODE_BUILD_PYTHON=OFF
	$(COMPILE)

demo: programs
	rm -rf $(DEMO)
	$(BUILD)/bin/train_classifier $(DEMO)
	$(BUILD)/bin/lode train $(DEMO)/initial --input $(DEMO)/train.jsonl --eval $(DEMO)/test.jsonl \
	  --epochs 4 --export $(DEMO)/classifier --export-fetch softmax_0.tmp_0
	$(BUILD)/bin/lode plan $(DEMO)/classifier --place gpu --assume-gpus 1
	@echo 'The chances of "disliked" and "liked" for "it is good" and "it is not good":'
	$(BUILD)/bin/lode run $(DEMO)/classifier --feed words='[[40, 17, 2], [40, 17, 0, 2]]'

# Its Python imports lode from the build folder.
.venv/ready: pyproject.toml
	@tools/dev/install-packages python3-venv
	/usr/bin/python3 -m venv .venv
	$(PYTHON) -m pip install --quiet 'pip>=25.1'
	$(PYTHON) -m pip install --quiet --group dev
	touch $@

test-programs: .venv/ready
	@tools/dev/install-packages $(TEST_PACKAGES)
	$(CONFIGURE) -DLODE_BUILD_TESTS=ON -DLODE_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(PYTHON)
	echo $(abspath $(BUILD))/python > $$(echo .venv/lib/python*/site-packages)/lode.pth
	$(COMPILE)

test: test-programs
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error
	$(PYTHON) -m pytest -q

CONFIGURE_CLANG = CXX=clang++ cmake -S . -G Ninja --log-level=WARNING -DLODE_WITH_CUDA=OFF

asan-programs: .venv/ready
	@tools/dev/install-packages $(SANITIZE_PACKAGES)
	$(CONFIGURE_CLANG) -B build-asan -DLODE_SANITIZE=address -DLODE_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(PYTHON)
	cmake --build build-asan -j $(JOBS)

# Every test under AddressSanitizer and UBSan, and then the executor's under ThreadSanitizer. Python
# does not free everything at exit, so only the C++ tests look for leaks. Clang 14's search for them
# can crash on a plug-in's thread-local variables if it tracks those itself.
sanitize: asan-programs
	ASAN_OPTIONS=intercept_tls_get_addr=0 ctest --test-dir build-asan -j $(JOBS) --output-on-failure --no-tests=error
	PYTHONPATH=$(CURDIR)/build-asan/python build-asan/with-asan $(PYTHON) -m pytest -q
	$(CONFIGURE_CLANG) -B build-tsan -DLODE_SANITIZE=thread -DLODE_TEST_EMULATED_GPU=OFF
	cmake --build build-tsan -j $(JOBS) --target executor_test
	build-tsan/bin/executor_test --gtest_brief=1

# Runs each of FUZZ_TARGETS, or all, for FUZZ_SECONDS.
FUZZ_SECONDS ?= 600
fuzz: asan-programs
	tools/dev/fuzz build-asan $(FUZZ_SECONDS) $(JOBS) $(FUZZ_TARGETS)

lint: test-programs
	@tools/dev/install-packages $(LINT_PACKAGES)
	tools/dev/lint $(BUILD) $(JOBS)

bench-module: .venv/ready
	@tools/dev/install-packages $(BUILD_PACKAGES) python3-dev
	$(CONFIGURE) -DLODE_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(PYTHON)
	$(COMPILE) --target python_api/all

BENCH_PYTHON = PYTHONPATH=$(abspath $(BUILD))/python $(PYTHON) -B
BENCH_OPTIONS = --out $(BUILD)/bench $(if $(filter install,$(PEERS)),--install) $(BENCH_FLAGS)

# Times Lode beside its peers on the model folders in MODELS. PEERS=install fetches the peers, and
# BENCH_FLAGS=--help lists the options.
bench:
	$(if $(MODELS)$(BENCH_FLAGS),,$(error Name a folder of model folders: make bench MODELS=DIR))
	@$(MAKE) --no-print-directory bench-module
	$(BENCH_PYTHON) tools/bench/peers/compare.py $(MODELS) $(BENCH_OPTIONS)

# Times training steps on Lode and on Paddle. It needs no models, and takes PEERS and BENCH_FLAGS too.
bench-training: bench-module
	$(BENCH_PYTHON) tools/bench/peers/compare_training.py $(BENCH_OPTIONS)

docs: programs
	cp $(BUILD)/generated/ops/ops.md docs/ops.md

# What leaves this machine links to glibc 2.28. With PORTABLE= it needs this machine's own.
PORTABLE ?= -DLODE_SYSROOT=$$(tools/dev/old-glibc)

# A wheel for each of PYTHONS, or else for Debian's. That of 3.12 serves all later ones too.
# auditwheel checks what a wheel needs, and gives it copies of any libraries but MPI, which must be
# the launcher's own. Naming the compiler as CMake does lets ccache reuse the other builds.
wheel: GPU_ARCHITECTURES ?= 75,80,90
wheel: .venv/ready
	@tools/dev/install-packages $(BUILD_PACKAGES) python3-dev libopenmpi-dev libmpich-dev
	rm -rf dist/plain dist/*.whl
	set -e; portable=$(PORTABLE); for version in $(or $(PYTHONS),own); do \
	  environment=$$([ $$version = own ] && echo $(CURDIR)/.venv || tools/dev/conda-package python=$$version); \
	  rm -f build-wheel/CMakeCache.txt; \
	  CXX=$${CXX:-c++} CMAKE_ARGS="$(CMAKE_OPTIONS) $$portable" \
	    $(PYTHON) -m pip --python $$environment/bin/python wheel --quiet --no-deps -w dist/plain .; \
	done
	PATH=$(CURDIR)/.venv/bin:$$PATH auditwheel repair --exclude "libmpi*" --wheel-dir dist dist/plain/*.whl
	rm -r dist/plain
	$(PYTHON) -m pip wheel --quiet --no-deps -w dist python_api/as_paddle

# Paddle's C and C++ APIs, for clients to link to. CUDA=ON adds the plug-in for GPUs.
sdk: CUDA = OFF
sdk: GPU_ARCHITECTURES ?= 75,80,90
sdk:
	@tools/dev/install-packages $(BUILD_PACKAGES) libgflags-dev
	set -e; portable=$(PORTABLE); cmake -S . -B build-sdk -G Ninja --log-level=WARNING \
	  --no-warn-unused-cli $(CMAKE_OPTIONS) -DLODE_BUILD_TESTS=OFF -DLODE_SYSROOT= $$portable
	cmake --build build-sdk -j $(JOBS) --target paddle_api $(if $(filter ON,$(CUDA)),lode_cuda)
	rm -f dist/lode-sdk-*.tar.gz
	tools/sdk/assemble build-sdk dist

# Cross-builds for 64-bit Arm, and tests that under qemu.
ARM_PACKAGES = libprotobuf-dev libabsl-dev libhwy-dev libsimdjson-dev zlib1g-dev libminizip-dev \
  libcsv-dev libeigen3-dev libboost-dev libcli11-dev libgtest-dev libgmock-dev libbenchmark-dev \
  libxxhash-dev libstdc++6
aarch64:
	@tools/dev/install-packages $(BUILD_PACKAGES) g++-aarch64-linux-gnu qemu-user python3-numpy
	tools/dev/arm-libraries $(CURDIR)/build-aarch64/root $(ARM_PACKAGES)
	cmake -S . -B build-aarch64 -G Ninja --log-level=WARNING --toolchain cmake/aarch64.cmake $(CMAKE_FLAGS)
	cmake --build build-aarch64 -j $(JOBS) --target lode_cli check_cases ops_simd_test
	tests/packages/check-aarch64 build-aarch64

gpu-bundle: test-programs
	tools/gpu_bundle/assemble $(BUILD) $(BUILD)/gpu-bundle

clean:
	rm -rf $(BUILD) build-asan build-tsan build-wheel build-sdk build-aarch64 dist .venv
