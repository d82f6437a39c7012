# Entry points for Debian and Ubuntu. Each target first installs what it needs and is missing.
#
#   make run       build, then serve on LISTEN
#   make verifier  the Python environment that `verify` needs, in build/
#   make wheel     the Python package as a manylinux wheel, in build/dist/
#   make deb       the Debian package, in build/
#   make test-quick  the C tests and a few suites, in under a minute
#   make test      the usual suites, against the release build (ARGS go to pytest)
#   make test-integration  the tests against real MLflow, PostgreSQL and S3 servers
#   make test-package  pip install of the wheel and of a git URL, in fresh environments
#   make test-runtimes  the model and attention suites on older releases of ONNX Runtime
#   make sanitize  the usual suites, under ASan and UBSan, validating the graph after each pass
#   make sanitize-threads  the tests of the service and the command line, under ThreadSanitizer
#   make fuzz      the fuzzers: their regressions and a short run (FUZZ_SECONDS makes it long)
#   make lint      clang-format, clang-tidy, ruff, mypy and the order of the layers
#   make format    rewrite the sources in the project's style
#   make bench     measure against other tools on real models (ARGS go to tests/bench/run)
#   make survey    check attention fusion on further architectures (ARGS go to tests/survey/run)

LISTEN ?= 127.0.0.1:8080
JOBS ?= $(shell nproc)

COMMAND_PACKAGES := gcc libc6-dev cmake pkg-config libjansson-dev libprotobuf-c-dev \
                    protobuf-c-compiler libuv1-dev libarchive-dev
BUILD_PACKAGES := $(COMMAND_PACKAGES) libmicrohttpd-dev libsqlite3-dev libgnutls28-dev curl \
                  libjs-chart.js python3-xstatic-dagre libcurl4-gnutls-dev libexpat1-dev \
                  libpq-dev libyaml-dev
# What the static libarchive is linked with.
WHEEL_PACKAGES := $(COMMAND_PACKAGES) libbz2-dev liblz4-dev liblzma-dev libzstd-dev nettle-dev \
                  zlib1g-dev python3-venv
DEB_PACKAGES := dpkg-dev file
TEST_PACKAGES := libcriterion-dev openssl chromium jq gcc-aarch64-linux-gnu libc6-dev-arm64-cross \
                 qemu-user git
FUZZ_PACKAGES := clang libclang-rt-dev
LINT_PACKAGES := clang-format clang-tidy

VENV := .venv/bin
C_FILES = $(shell find optimizer server tests -name '*.[ch]')

QUICK_TESTS := tests/golden/test_cases.py tests/golden/test_declines.py tests/models/test_exports.py \
               tests/format/test_round_trip.py \
               $(foreach name,command_line jobs optimize options,tests/e2e/test_$(name).py)

# They test the Python worker, the pages and the manual, of which a sanitizer sees nothing.
# tests/e2e has the C around those.
NOT_C_TESTS := tests/verify tests/samples tests/interface/test_verifier.py tests/dashboard tests/docs \
               tests/package \
               tests/tuning/test_timing.py tests/tuning/test_results.py

# They take minutes under a sanitizer, mostly to start it or in ONNX Runtime. SWEEPS=no skips them there.
SWEEP_TESTS := tests/format/test_backend_models.py tests/opset/test_backend_cases.py \
               tests/shapes/test_backend_cases.py tests/models/test_downstream.py \
               tests/quantize/test_exports.py tests/tuning/test_plans.py \
               tests/quantize/test_static.py tests/quantize/test_smoothing.py tests/e2e/test_samples.py
THREAD_SWEEP_TESTS := $(foreach name,samples verify_blame verify_command verify_drift contract_fuzz \
                        folder_command,tests/e2e/test_$(name).py)
UNSANITIZED_TESTS = $(NOT_C_TESTS) $(if $(filter no,$(SWEEPS)),$(SWEEP_TESTS))

# Criterion reports a leaking test as passed unless the sanitizer aborts it.
SANITIZER_ENV := ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1

CHECKED_BUILD := -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1

# $(call compile,DIR,CMAKE_OPTIONS,BUILD_OPTIONS)
define compile
cmake -S . -B $(1) --log-level=WARNING $(2)
cmake --build $(1) --parallel $(JOBS) $(3)
endef

# $(call run_tests,DIR,FILES)
define run_tests
$(SANITIZER_ENV) $(1)/unit_tests --jobs $(JOBS)
ONNXFUSE_BIN=$(CURDIR)/$(1)/onnxfuse $(VENV)/python -m pytest -n $(JOBS) \
  --ignore tests/integration --ignore tests/package/installing $(2) $(ARGS)
endef

# $(call run_on_release,RELEASE,LEAST_TESTS_THAT_RUN,PYTEST_OPTIONS)
# The two files that are left out call the runtime's quantizers, whose old releases refuse originals.
define run_on_release
folder=$$(PYTHON=$(VENV)/python scripts/get-onnxruntime $(1)) && PYTHONPATH=$$folder \
  ONNXFUSE_BIN=$(CURDIR)/build/onnxfuse $(VENV)/python -m pytest -n $(JOBS) \
  -W ignore::pytest.PytestAssertRewriteWarning \
  -p tests.support.old_release --release $(1) --least-run $(2) tests/models tests/attention \
  --ignore tests/models/test_downstream.py --ignore tests/models/test_quantized.py $(3)
endef

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: build verifier run deb test test-integration sanitize sanitize-threads lint format bench survey clean
.PHONY: test-quick test-runtimes fuzz build-tools package-tools test-tools fuzz-tools lint-tools
.PHONY: wheel wheel-tools test-package compile-sanitize compile-threads compile-fuzz

build: build-tools
	$(call compile,build)

verifier:
	@scripts/onnxfuse-setup-verifier build/verifier || \
	  { scripts/install-packages python3 python3-venv && scripts/onnxfuse-setup-verifier build/verifier; }

run: build
	@$(MAKE) verifier || echo 'Starting without a verifier; "make verifier" tries again.' >&2
	@printf '\nTry it from another terminal:\n  %s\n\n' \
	  "curl -F 'model=@$(CURDIR)/examples/sample.onnx' -D - -o fused.onnx http://$(LISTEN)/optimize"
	@build/onnxfuse serve --listen $(LISTEN) $(ARGS)

deb: package-tools build
	cpack --config build/CPackConfig.cmake

wheel: wheel-tools
	rm -f build/dist/*.whl
	scripts/make-wheel build/dist

test: test-tools build
	$(call run_tests,build)

test-quick: test-tools build
	$(call run_tests,build,$(QUICK_TESTS))

test-integration: test-tools build
	@for tool in mlflow postgres seaweedfs; do PYTHON=$(VENV)/python scripts/get-$$tool || exit; done
	ONNXFUSE_BIN=$(CURDIR)/build/onnxfuse $(VENV)/python -m pytest tests/integration $(ARGS)

test-package: test-tools wheel-tools
	$(VENV)/python -m pytest tests/package/installing $(ARGS)

test-runtimes: test-tools build
	$(call run_on_release,1.17.3,100,tests/rows tests/quantize tests/tuning/test_plans.py)
	$(call run_on_release,1.20.1,130)
	$(call run_on_release,1.23.2,70,tests/rows tests/quantize -k 'onnx or portable')

compile-sanitize:
	$(call compile,build-sanitize,-DONNXFUSE_SANITIZE=ON $(CHECKED_BUILD))

compile-threads:
	$(call compile,build-threads,-DONNXFUSE_SANITIZE_THREADS=ON $(CHECKED_BUILD))

compile-fuzz:
	$(call compile,build-fuzz,-DONNXFUSE_FUZZ=ON -DCMAKE_C_COMPILER=clang $(CHECKED_BUILD),--target fuzzers)

sanitize: test-tools compile-sanitize
	$(call run_tests,build-sanitize,$(addprefix --ignore ,$(UNSANITIZED_TESTS)))

sanitize-threads: test-tools compile-threads
	ONNXFUSE_BIN=$(CURDIR)/build-threads/onnxfuse scripts/catch-races \
	  $(VENV)/python -m pytest -n $(JOBS) tests/e2e \
	  $(if $(filter no,$(SWEEPS)),$(addprefix --ignore ,$(THREAD_SWEEP_TESTS))) $(ARGS)

fuzz: fuzz-tools build compile-fuzz
	$(VENV)/python -m tests.fuzz.seeds build-fuzz/seeds
	tests/fuzz/run build-fuzz $(ARGS)

lint: lint-tools build
	clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/mypy
	$(VENV)/python scripts/lint-layers
	scripts/lint-c build $(JOBS)

format: lint-tools
	clang-format -i $(C_FILES)
	$(VENV)/ruff check --select I --fix
	$(VENV)/ruff format

bench: build
	tests/bench/run $(ARGS)

survey: build
	tests/survey/run $(ARGS)

clean:
	rm -rf build build-fuzz build-sanitize build-threads

build-tools:
	@scripts/install-packages $(BUILD_PACKAGES)

wheel-tools:
	@scripts/install-packages $(WHEEL_PACKAGES)

package-tools: build-tools
	@scripts/install-packages $(DEB_PACKAGES)

test-tools: package-tools
	@scripts/install-packages $(TEST_PACKAGES)
	@scripts/make-venv
	@$(VENV)/python -m compileall -q python
	@scripts/get-promtool

fuzz-tools: test-tools
	@scripts/install-packages $(FUZZ_PACKAGES)

lint-tools: test-tools
	@scripts/install-packages $(LINT_PACKAGES)
