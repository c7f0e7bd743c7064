use spoor_model::sigmoid;

use super::{COLUMNS, Row};

const EPOCHS: usize = 12;

pub(super) struct Logistic {
    weights: Row,
    bias: f32,
}

impl Logistic {
    /// AdaGrad, a row at a time.
    pub fn fit(rows: &[Row], labels: &[bool]) -> Self {
        let mut model = Self { weights: [0.0; COLUMNS], bias: 0.0 };
        let (mut squares, mut bias_squares) = ([1.0_f32; COLUMNS], 1.0_f32);
        // Rows come grouped by company. A large prime stride mixes them.
        for index in (0..EPOCHS * rows.len()).map(|step| (step as u128 * 2_147_483_647 % rows.len() as u128) as usize) {
            let error = sigmoid(model.log_odds(&rows[index])) - f32::from(labels[index]);
            for ((weight, square), x) in model.weights.iter_mut().zip(&mut squares).zip(&rows[index]) {
                *square += (error * x).powi(2);
                *weight -= 0.2 * error * x / square.sqrt();
            }
            bias_squares += error * error;
            model.bias -= 0.2 * error / bias_squares.sqrt();
        }
        model
    }

    pub fn log_odds(&self, row: &Row) -> f32 {
        self.bias + self.weights.iter().zip(row).map(|(weight, x)| weight * x).sum::<f32>()
    }
}
