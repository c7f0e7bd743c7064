//! `spoor serve inference --backend cuda`, on the emulator in `kernels/emulator`.
#![cfg(test)]

use std::{
    fs,
    net::TcpListener,
    process::{Command, Stdio},
};

use spoor_bus::testing::eventually;
use spoor_engine::{Engine, parity, synthetic};
use spoor_grpc::{proto, proto::inference_client::InferenceClient};
use spoor_model::{
    Model, Shape,
    inference::{Answer, Stage},
};
use tempfile::TempDir;

#[tokio::test(flavor = "multi_thread")]
async fn a_gpu_pod_serves_only_while_its_gpu_is_right() {
    let emulator = TempDir::new().unwrap();
    let build = concat!(env!("CARGO_MANIFEST_DIR"), "/../../kernels/emulator/build");
    assert!(Command::new(build).arg(emulator.path()).status().unwrap().success());
    let (address, failure) =
        (TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap(), emulator.path().join("fail"));
    let start = |fault: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spoor"));
        command.args(["serve", "inference", "--backend=cuda", "--monitor=127.0.0.1:0", &format!("--listen={address}")]);
        command
            .env("LD_LIBRARY_PATH", emulator.path())
            .env("EMULATED_FAULT", fault)
            .env("EMULATED_FAILURE_FILE", &failure);
        command.stderr(Stdio::piped()).spawn().unwrap()
    };
    let last_words = |pod: std::process::Child| {
        let output = pod.wait_with_output().unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(last_words(start("wrong")).contains("failed its self-check"));

    let (pod, model) = (start(""), Model::shipped().unwrap());
    let candidates = synthetic::request(Shape::COMPACT, &[12, 0, 70], 7);
    let request = proto::Request::new(model.card().digest.clone(), (&candidates).into());
    let endpoint = tonic::transport::Channel::from_shared(format!("http://{address}")).unwrap();
    let mut client = InferenceClient::new(eventually("it listens", async || endpoint.connect().await.ok()).await);
    let found = client.score(request.clone()).await;
    fs::write(&failure, "").unwrap();
    let after_failure = client.score(request).await;
    drop(client);
    assert!(last_words(pod).contains("CUDA_ERROR_LAUNCH_FAILED"));
    assert_eq!(after_failure.unwrap_err().code(), tonic::Code::Unavailable);

    let found = Answer::try_from(found.unwrap().into_inner()).unwrap();
    let expected = Engine::new(model).answer(Stage::Score, (&candidates).into()).unwrap();
    assert!(found != expected && parity::of_answers(&found, &expected) < parity::TF32);
}
