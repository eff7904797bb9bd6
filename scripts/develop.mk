# Tests, linters, fuzzers and the benchmark.

TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/test_*.c))
STATIC_CHECK = $(wildcard $(DEPS)/lib/libcheck_pic.a) $(filter /%,$(shell $(CC) -print-file-name=libcheck_pic.a))
CHECK_LIBS = -L$(DEPS)/lib -Wl,-rpath,$(abspath $(DEPS)/lib) $(if $(strip $(STATIC_CHECK)),-lcheck_pic -lsubunit,-lcheck) -lm -lrt

tests: all $(TESTS)

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/test_%.o $(call objects,tests/support.c tests/arrays.c tests/workload.c) $(BUILD)/libkiln.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(BUILD)/libkiln.a -Wl,-rpath,'$$ORIGIN/..' $(WRAPPED) $(CHECK_LIBS) $(LIBS)

$(BUILD)/tests/test_faults: WRAPPED = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=free
$(BUILD)/tests/test_readers: $(BUILD)/obj/tests/fuzz.o

check-releases: deps ## check that earlier releases' programs, bundles and tuning files work with this one; it needs git
	@$(MAKE) -s $(SUBMAKE_FLAGS) all
	@BUILD=$(BUILD) && . scripts/device.sh && tests/releases/check.sh $(BUILD) $(DEPS)

C_FILES := $(wildcard src/*/*.c tests/*.c tests/*/*.c samples/*.c samples/*/*.c)
FORMATTED := $(C_FILES) $(wildcard include/*.h src/*/*.h src/*/*.cuh src/*/*/*.h src/*/*/*.cuh tests/*.h tests/*.cu tests/kernels/* samples/*.h samples/*/*.h kernels_src/* bench/*.cu)
TIDY_FLAGS = $(OWN_FLAGS) $(patsubst -I%,-isystem %,$(shell $(MPICC) --showme:compile 2>/dev/null))

# glibc's readdir is safe on a stream of one's own, and ucontext is the simulator's fallback for other processors.
lint: ## run clang-format, clang-tidy, cppcheck, shellcheck, ruff and mypy; any warning fails
	clang-format --dry-run --Werror $(FORMATTED)
	printf '%s\n' $(C_FILES) | xargs -P $(JOBS) -I FILE clang-tidy --quiet FILE -- -fno-caret-diagnostics $(TIDY_FLAGS)
	cppcheck --quiet -j $(JOBS) --error-exitcode=1 --enable=warning,performance,portability --inline-suppr --std=c11 \
		--suppress=readdirCalled $(patsubst %,--suppress=%contextCalled,get make swap) --library=posix --library=gnu -D_GNU_SOURCE -Iinclude -Isrc -Ikernels_src \
		'-DSTART_TEST(name)=static void name(int _i)' -DEND_TEST= $(C_FILES)
	shellcheck -x .ci/run scripts/*.sh tests/*.sh tests/*/*.sh
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy bench samples

format: ## format the C and the Python
	clang-format -i $(FORMATTED)
	$(PYTHON) -m ruff format .

FUZZ_FLAGS ?= -seed=1 -runs=200000

fuzz: ## fuzz the readers of bundles, cache entries and tuning files; it needs clang
	$(MAKE) -s $(SUBMAKE_FLAGS) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all' $(BUILD)/fuzz/fuzzer
	mkdir -p $(BUILD)/fuzz/corpus
	$(BUILD)/fuzz/fuzzer $(FUZZ_FLAGS) -max_len=4096 -verbosity=0 -print_final_stats=1 -artifact_prefix=$(BUILD)/fuzz/ $(BUILD)/fuzz/corpus tests/formats

$(BUILD)/fuzzer: $(BUILD)/obj/tests/fuzz.o $(BUILD)/libkiln.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

bench: $(PRODUCTS) $(BUILD)/libpeers.so $(BUILD)/libllama.so ## time kiln and its peers, which needs a GPU. CASES='gemv mul-large' picks some
	$(PYTHON) bench/run.py --build $(BUILD) $(CASES)

SEED ?= 1

sweep: $(PRODUCTS) ## time 300 random calls beside PyTorch, which needs a GPU. SEED=n picks them
	$(PYTHON) bench/sweep.py --build $(BUILD) --seed $(SEED)

$(BUILD)/libpeers.so: bench/peers.cu $(BUILD)/libkiln.so
	nvcc -O2 -std=c++17 -arch=native -shared -Xcompiler -fPIC -Iinclude -o $@ $< -L$(BUILD) -lkiln -lcublas -lcurand -lcuda -Xlinker -rpath,'$$ORIGIN'

$(BUILD)/libllama.so: $(addprefix samples/llama/,model.c forward.c llama.h) $(BUILD)/libkiln.so
	$(CC) -shared -fPIC $(PUBLIC_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) -L$(BUILD) -lkiln -Wl,-rpath,'$$ORIGIN' -lm
