//! The code that is generated from `proto/inference.proto`.

tonic::include_proto!("spoor.inference.v1");
