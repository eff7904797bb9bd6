# `make help` lists the targets. CFLAGS, CPPFLAGS and LDFLAGS are yours, and all output goes to $(BUILD).
BUILD ?= build
DEPS ?= .deps
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
CUDA_HOME ?= /usr/local/cuda
CFLAGS ?= -O2
PYTHON ?= python3
MPICC ?= mpicc
JOBS ?= $(shell nproc)

VERSION := $(shell sed -n 's/^\#define KILN_VERSION "\(.*\)"/\1/p' include/kiln.h)
SONAME := libkiln.so.0

FIND := -isystem $(DEPS)/include -isystem $(CUDA_HOME)/include
WARNINGS := -Wall -Wextra -Wshadow -Wno-missing-field-initializers
PUBLIC_FLAGS = -std=c11 -D_GNU_SOURCE -Iinclude $(WARNINGS) $(CPPFLAGS)
OWN_FLAGS = $(PUBLIC_FLAGS) -Isrc -Ikernels_src $(FIND) $(if $(wildcard $(CUDA_HOME)/include/nvtx3/nvToolsExt.h),-DKILN_HAVE_NVTX)
LIBS := -pthread -ldl

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
LIB_OBJECTS := $(call objects,$(addsuffix /*.c,$(filter-out src/cli src/sim,$(patsubst %/,%,$(wildcard src/*/))))) $(BUILD)/obj/templates.o \
	$(BUILD)/obj/standard_headers.o
SIM_OBJECTS := $(call objects,src/sim/*.c) $(BUILD)/obj/sim_headers.o
SAMPLES := $(patsubst %.c,$(BUILD)/%,$(filter-out samples/mpi_%,$(wildcard samples/*.c)))
HAS_JANSSON := $(shell $(CC) $(FIND) $(CPPFLAGS) -include jansson.h -E -x c /dev/null >/dev/null 2>&1 && echo yes)
SAMPLES += $(if $(HAS_JANSSON),$(BUILD)/samples/llama)
MPI_SAMPLES := $(if $(shell command -v $(MPICC)),$(patsubst %.c,$(BUILD)/%,$(wildcard samples/mpi_*.c)))
PRODUCTS := $(addprefix $(BUILD)/,libkiln.so libkiln.a libkiln-sim.so kiln)

.PHONY: all help deps run run-samples check check-releases tests ptx lint format bench sweep install uninstall dist clean fuzz
.DELETE_ON_ERROR:
.SECONDARY:

all: $(PRODUCTS) $(SAMPLES) $(MPI_SAMPLES) ## build the libraries, the kiln command and the samples; fetches nothing

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile scripts/*.mk | expand -t 16

FETCH = CC='$(CC)' FLAGS='$(FIND) $(CPPFLAGS) $(LDFLAGS)' CUDA_HOME='$(CUDA_HOME)' scripts/deps.sh $(DEPS)
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

deps: ## fetch whichever of xxHash, Check, Jansson, the CUDA headers and NVRTC is missing, without root
	@$(FETCH) xxhash cuda nvrtc check jansson

run: ## fetch, build, and run the samples: on the GPU, or else on the simulator
	@$(FETCH) xxhash cuda nvrtc jansson
	@$(MAKE) -s $(SUBMAKE_FLAGS) run-samples

run-samples: all
	@BUILD=$(BUILD) && . scripts/device.sh && for sample in $(SAMPLES); do \
		echo && echo "== $${sample##*/}" && (cd $(BUILD) && samples/$${sample##*/}) || exit 1; done

check: deps ## fetch, build, and run the tests: on the GPU, or else on the simulator. SUITES='gemv cache' picks some
	@$(MAKE) -s $(SUBMAKE_FLAGS) tests
	@BUILD=$(BUILD) && . scripts/device.sh && PYTHON='$(PYTHON)' DEPS='$(abspath $(DEPS))' tests/run.sh $(BUILD) $(JOBS) $(SUITES)

ptx: all ## rewrite ptx/
	scripts/ptx.sh $(BUILD)/kiln ptx

clean: ## remove what was built
	rm -rf $(BUILD)

# ---- The product ----

$(BUILD)/obj/headers-found:
	@printf '#include <%s.h>\n' cuda nvrtc xxhash | $(CC) $(OWN_FLAGS) -E -x c - >/dev/null || \
		{ echo 'A header is missing. `make deps` fetches it; or set CUDA_HOME to your CUDA toolkit.' >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

COMPILE = $(CC) $(OWN_FLAGS) -fPIC -fvisibility=hidden -MMD -MP $(CFLAGS) $(LAST_FLAGS) -c $< -o $@

$(BUILD)/obj/%.o: %.c | $(BUILD)/obj/headers-found
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/obj/%.o: $(BUILD)/obj/%.c
	$(COMPILE)

# gcc clears small structs with `rep stos`, which is slow to start (bench: enqueue).
QUICK_CLEARS := -mmemset-strategy=unrolled_loop:256:noalign,libcall:-1:noalign
$(foreach folder,array program families fuse ops,$(BUILD)/obj/src/$(folder)/%.o): LAST_FLAGS := $(shell $(CC) $(QUICK_CLEARS) -E -x c /dev/null >/dev/null 2>&1 && echo $(QUICK_CLEARS))

# The sanitizers cannot follow a switch of stacks.
$(BUILD)/obj/src/sim/threads.o $(BUILD)/obj/src/sim/fiber.o: LAST_FLAGS = -fno-sanitize=all -fcf-protection=none

$(BUILD)/obj/templates.c: $(sort $(wildcard kernels_src/*)) | $(BUILD)/obj/headers-found
	scripts/embed.sh kiln__templates $^ >$@

$(BUILD)/obj/standard_headers.c: $(sort $(wildcard src/jit/standard/*)) | $(BUILD)/obj/headers-found
	scripts/embed.sh kiln__standard_headers $^ >$@

$(BUILD)/obj/sim_headers.c: src/sim/abi.h $(wildcard src/sim/*.cuh src/sim/toolkit/*) | $(BUILD)/obj/headers-found
	scripts/embed.sh sim_headers $^ >$@

# It is never unloaded, since the driver may call back into it when a graph is destroyed.
$(BUILD)/libkiln.so: $(LIB_OBJECTS) src/kiln.map
	$(CC) -shared $(CFLAGS) $(LDFLAGS) -Wl,-soname,$(SONAME),--version-script=src/kiln.map,-z,nodelete -o $@ $(LIB_OBJECTS) $(LIBS)
	ln -sf libkiln.so $(BUILD)/$(SONAME)

$(BUILD)/libkiln.a: $(LIB_OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/libkiln-sim.so: $(SIM_OBJECTS)
	$(CC) -shared $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/kiln: $(call objects,src/cli/*.c) $(BUILD)/libkiln.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

# kiln looks for NVRTC beside itself, so one that was fetched is linked there.
FETCHED_NVRTC := $(patsubst $(DEPS)/lib/%,$(BUILD)/%,$(wildcard $(DEPS)/lib/libnvrtc.so.1?))
all $(BUILD)/kiln: | $(FETCHED_NVRTC)
$(BUILD)/libnvrtc.so.%: | $(BUILD)/obj/headers-found
	ln -sfr $(DEPS)/lib/$(@F) $@

LINK_SAMPLE = $(PUBLIC_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) -L$(BUILD) -lkiln -Wl,-rpath,'$$ORIGIN/..' -lm -ldl

$(BUILD)/samples/%: samples/%.c samples/sample.h $(BUILD)/libkiln.so
	@mkdir -p $(@D)
	$(if $(filter mpi_%,$*),$(MPICC),$(CC)) $(LINK_SAMPLE)

$(BUILD)/samples/llama: $(wildcard samples/llama/*.[ch]) samples/sample.h $(BUILD)/libkiln.so
	@mkdir -p $(@D)
	$(CC) $(FIND) $(LINK_SAMPLE) -L$(DEPS)/lib -ljansson

include scripts/install.mk scripts/develop.mk
-include $(wildcard $(BUILD)/obj/*.d $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
