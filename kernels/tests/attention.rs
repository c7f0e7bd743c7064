use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spoor_kernels::{Backend, cpu::Cpu};

#[test]
fn graph_attention_matches_its_definition_on_empty_neighbourhoods_hubs_and_odd_sizes() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let offsets = [0_u32, 0, 1, 8, 8, 5008];
    for (width, heads) in [(64, 8), (32, 8), (21, 3)] {
        let mut random = |rows: usize| (0..rows * width).map(|_| rng.random_range(-3.0..3.0)).collect::<Vec<f32>>();
        let (queries, keys, values) = (random(5), random(5008), random(5008));
        let cpu = Cpu::default();
        let Ok(adjacency) = cpu.adjacency(&offsets);
        let [Ok(q), Ok(k), Ok(v)] = [&queries, &keys, &values].map(|values| cpu.matrix(values, width));
        let Ok((output, weights)) = cpu.graph_attention(&q, &k, &v, &adjacency, heads);
        let (Ok(output), Ok(weights)) = (cpu.values(output), cpu.values(weights));

        let size = width / heads;
        for (node, span) in offsets.windows(2).enumerate() {
            let edges = span[0] as usize..span[1] as usize;
            for head in 0..heads {
                let columns = head * size..(head + 1) * size;
                let dot = |edge: usize| -> f64 {
                    columns.clone().map(|i| f64::from(queries[node * width + i] * keys[edge * width + i])).sum()
                };
                let scores: Vec<f64> = edges.clone().map(|edge| (dot(edge) / (size as f64).sqrt()).exp()).collect();
                let total: f64 = scores.iter().sum();
                for i in columns.clone() {
                    let expected: f64 = edges
                        .clone()
                        .zip(&scores)
                        .map(|(edge, s)| s / total * f64::from(values[edge * width + i]))
                        .sum();
                    assert!((f64::from(output[node * width + i]) - expected).abs() < 1e-4, "node {node}, column {i}");
                }
            }
            let share: f32 = weights[edges.clone()].iter().sum();
            assert!((share - if edges.is_empty() { 0.0 } else { 1.0 }).abs() < 1e-3);
        }
    }
}
