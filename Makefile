# docs/development.md describes each target.

CARGO ?= cargo
# Passed to myco by `run`, to the tests by `test`, and as names of figures by `bench`.
ARGS ?=
# A Rust target triple, for a small host that runs on another platform.
TARGET ?=

.PHONY: build run demo host dist test test-deps bench lint

build:
	$(CARGO) build --locked --release

run: build
	@target/release/myco $(ARGS)

demo: build
	@fixtures/demo/run target/release/myco

# At a fixed address the host needs no table of relocations, which would be a twentieth of its size.
host:
	$(CARGO) rustc --locked --profile host --no-default-features --features index --bin myco \
		$(if $(TARGET),--target $(TARGET)) -- -C target-feature=+crt-static -C relocation-model=static

dist: build
	rm -rf target/dist target/dist-hosts
	packaging/build-hosts target/dist-hosts
	packaging/pack target/release/myco target/dist-hosts target/dist

test: test-deps
	$(CARGO) test --locked --no-fail-fast -- $(ARGS)

test-deps:
	@.ci/test-deps

# `cargo bench` relinks target/release/myco with the tests' dependencies, so a copy is measured.
bench: build host $(if $(ARGS),,target/bench/venv/ready)
	mkdir -p target/bench && cp target/release/myco target/bench/myco
	MYCO=target/bench/myco MYCO_HOST=target/host/myco $(CARGO) bench --locked --bench figures -- $(ARGS)
	$(if $(ARGS),,MYCO_BENCH_PYTHON=target/bench/venv/bin/python $(CARGO) bench --locked --bench embedding)

target/bench/venv/ready:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet onnxruntime numpy huggingface_hub
	touch $@

lint:
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	for features in '' index agent agent,index; do \
		$(CARGO) clippy --locked --no-default-features --features "$$features" -- -D warnings || exit; \
	done
	.ci/check-dependencies
