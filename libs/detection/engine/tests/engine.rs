#![cfg(test)]

use spoor_engine::{Engine, synthetic};
use spoor_model::{
    Model, Shape,
    inference::{Answer, Input, Stage},
};

/// Replays and restarts depend on it: they batch the same hosts differently.
#[test]
fn a_hosts_answer_is_the_same_to_the_bit_however_requests_are_cut_or_joined() {
    let engine = Engine::with_bf16(Model::shipped().unwrap(), true);
    let requests = [(150, 1), (2, 2), (3, 2), (40, 3)]
        .map(|(hosts, seed)| synthetic::request(Shape::COMPACT, &synthetic::skewed_degrees(hosts, 9, seed), seed));
    for stage in [Stage::Embed, Stage::Score] {
        let inputs = requests.each_ref().map(|r| if stage == Stage::Embed { Input::from(&r.graph) } else { r.into() });
        let alone = |input: Input| {
            let hosts = (0..input.host_count()).map(|host| Input::stack(&[input.piece(host..host + 1)]));
            Answer::join(hosts.map(|host| engine.answer(stage, (&host).into()).unwrap()).collect())
        };
        let expected = inputs.map(alone);
        assert!(engine.answer_all(stage, &inputs).unwrap() == expected);
        // Stacked, each host carries its own statistics.
        let stacked = Input::stack(&inputs);
        assert!(engine.answer(stage, (&stacked).into()).unwrap().split(&inputs) == expected);
    }
}
