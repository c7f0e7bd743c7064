//! The code that `make generate` writes from `proto/inference.proto`.

include!("../proto/spoor.inference.v1.rs");
