.PHONY: test test-analyst e2e e2e-all benchmark benchmark-operator lint generate image

IMAGE ?= spoor:0.1.0
# The Kafka input compiles librdkafka, which needs pkg-config and OpenSSL's headers. `FEATURES=` leaves it out.
export FEATURES ?= spoor/kafka
WORKSPACE = --locked --workspace --features "$(FEATURES)"
# Built with the whole workspace's features, so that it shares its dependencies with the tests.
OPERATOR = cargo build $(WORKSPACE) --all-targets && "$${CARGO_TARGET_DIR:-target}/debug/spoor-operator"
SCRIPTS = $(shell git grep -lE '^.!.*[/ ](ba)?sh$$')
PYTHON = $(shell git ls-files '*.py'; git grep -lE '^.!.*python' -- ':!*.py')

# Everything that needs no cluster.
test:
	server=$$(e2e/find-nats-server) && SPOOR_NATS_SERVER=$$server cargo test $(WORKSPACE)

# `spoor run` with Chromium and rsyslog. It needs both, rsyslog-gnutls, openssl, and e2e/analyst/requirements.txt.
test-analyst:
	cargo build $(WORKSPACE) --all-targets
	SPOOR_E2E_BINARIES=$$(realpath "$${CARGO_TARGET_DIR:-target}/debug") python3 -B -m unittest discover -v -s e2e/analyst -t e2e

# The cluster scenarios. e2e-all adds the slow ones.
e2e:
	e2e/run

e2e-all:
	SPOOR_E2E_SLOW=1 e2e/run

# The tables of docs/performance.md, in about half an hour. ONLY="udp day" picks some.
benchmark:
	server=$$(e2e/find-nats-server) && SPOOR_NATS_SERVER=$$server \
		cargo bench --locked --features "$(FEATURES)" --bench performance -- $(ONLY)

benchmark-operator:
	SPOOR_E2E_PROFILE=$${SPOOR_E2E_PROFILE:-release} e2e/run benchmarks.footprint benchmarks.many_tenants

lint:
	cargo fmt --all --check
	cargo clippy $(WORKSPACE) --all-targets -- -D warnings
	ruff check $(PYTHON)
	ruff format --check $(PYTHON)
	mypy --strict --scripts-are-modules $(PYTHON)
	shellcheck $(SCRIPTS)
	$(OPERATOR) generate --check .

# The CRD, the chart's values schema and the API reference.
generate:
	$(OPERATOR) generate .

image:
	docker build --tag $(IMAGE) .
