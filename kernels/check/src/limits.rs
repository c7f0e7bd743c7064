//! What no implementation can beat on this machine, with all threads at work.

use std::hint::black_box;

use rayon::prelude::*;
use spoor_kernels::cpu::Cpu;

use crate::timing::best_seconds;

pub fn run(cpu: Cpu) {
    let mut operations = 0.0;
    let arithmetic = best_seconds(0.5, || operations = rayon::broadcast(|_| cpu.spin(10_000_000)).iter().sum());
    let words = vec![1_u64; 128 << 20];
    let memory = best_seconds(0.5, || {
        black_box(words.par_chunks(1 << 16).map(|words| words.iter().sum::<u64>()).sum::<u64>());
    });
    let limits = serde_json::json!({
        "flops": operations / arithmetic,
        "bytes_per_second": size_of_val(&words[..]) as f64 / memory,
        "threads": rayon::current_num_threads(),
    });
    println!("{limits}");
}
