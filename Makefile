# Each target installs the Debian packages that it needs and that are missing.
# CUDA=OFF leaves out the CUDA plug-in even if there is an nvcc.
BUILD ?= build
CUDA ?= ON
# Later GPUs translate this architecture's code at first use.
GPU_ARCHITECTURES ?= 75
JOBS ?= $(shell nproc)

BUILD_PACKAGES = g++ cmake ninja-build ccache protobuf-compiler libprotobuf-dev libabsl-dev \
  libgoogle-glog-dev libhwy-dev libpthreadpool-dev libcli11-dev libsimdjson-dev
TEST_PACKAGES = $(BUILD_PACKAGES) libgtest-dev libgmock-dev libbenchmark-dev python3-numpy
LINT_PACKAGES = git clang-format clang-tidy python3-venv

# Lets checkouts in different folders share compiled files.
export CCACHE_BASEDIR = $(CURDIR)

CONFIGURE = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DLODE_WITH_CUDA=$(CUDA) \
  -DCMAKE_CUDA_ARCHITECTURES='$(GPU_ARCHITECTURES)' --no-warn-unused-cli $(CMAKE_FLAGS)
COMPILE = cmake --build $(BUILD) -j $(JOBS)
DEMO = $(BUILD)/demo/classifier

.PHONY: all demo test test-programs lint docs gpu-bundle clean

all:
	@tools/dev/install-packages $(BUILD_PACKAGES)
	$(CONFIGURE) -DLODE_BUILD_TESTS=OFF
	$(COMPILE)

demo: all
	$(BUILD)/bin/ragged_classifier $(DEMO)
	$(BUILD)/bin/lode inspect $(DEMO)
	$(BUILD)/bin/lode plan $(DEMO) --place gpu --assume-gpus 1
	$(BUILD)/bin/lode run $(DEMO) --feed words='[[3, 1, 4], [1, 5]]'

test-programs:
	@tools/dev/install-packages $(TEST_PACKAGES)
	$(CONFIGURE) -DLODE_BUILD_TESTS=ON
	$(COMPILE)

test: test-programs
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error

lint: test-programs
	@tools/dev/install-packages $(LINT_PACKAGES)
	tools/dev/lint $(BUILD) $(JOBS)

docs: all
	cp $(BUILD)/generated/ops/ops.md docs/ops.md

gpu-bundle: test-programs
	tools/gpu_bundle/assemble $(BUILD) $(BUILD)/gpu-bundle

clean:
	rm -rf $(BUILD)
