//! `input · weight + bias` as one differentiable operation on Spoor's own CPU product.
//!
//! Candle's product counts the processors on every call, which costs more than multiplying matrices this small, and it
//! reduces a broadcast bias's gradient element by element.

use candle_core::{CpuStorage, CustomOp3, Error, Layout, Result, Shape, Tensor};
use spoor_kernels::cpu::{Operand, accumulate_product};

pub fn affine(input: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<Tensor> {
    if !input.device().is_cpu() {
        return on_any_device(input, weight, bias);
    }
    input.contiguous()?.apply_op3(&weight.contiguous()?, bias, Affine { transposed: [false, false] })
}

fn on_any_device(input: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<Tensor> {
    input.contiguous()?.matmul(&weight.contiguous()?)?.broadcast_add(bias)
}

pub fn product(input: &Tensor, weight: &Tensor) -> Result<Tensor> {
    affine(input, weight, &zero_row(weight, 1)?)
}

fn zero_row(like: &Tensor, dimension: usize) -> Result<Tensor> {
    Tensor::zeros((1, like.dim(dimension)?), like.dtype(), like.device())
}

struct Affine {
    transposed: [bool; 2],
}

fn operand<'a>(storage: &'a CpuStorage, layout: &Layout, transposed: bool) -> Result<Operand<'a>> {
    let (from, to) = layout.contiguous_offsets().ok_or(Error::RequiresContiguous { op: "affine" })?;
    Ok(Operand { values: &storage.as_slice()?[from..to], columns: layout.shape().dims2()?.1, transposed })
}

impl CustomOp3 for Affine {
    fn name(&self) -> &'static str {
        "affine"
    }

    fn cpu_fwd(
        &self,
        a: &CpuStorage,
        a_layout: &Layout,
        b: &CpuStorage,
        b_layout: &Layout,
        bias: &CpuStorage,
        bias_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (left, right) = (operand(a, a_layout, self.transposed[0])?, operand(b, b_layout, self.transposed[1])?);
        let mut output = operand(bias, bias_layout, false)?.values.repeat(left.shape().0);
        accumulate_product(&mut output, left, right);
        Ok((CpuStorage::F32(output), (left.shape().0, right.shape().1).into()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        weight: &Tensor,
        bias: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let gradient = gradient.contiguous()?;
        let multiply = |left: &Tensor, right: &Tensor, transposed: [bool; 2]| {
            left.apply_op3_no_bwd(right, &zero_row(right, usize::from(!transposed[1]))?, &Self { transposed })
        };
        let ones = || Tensor::ones((1, gradient.dim(0)?), gradient.dtype(), gradient.device());
        Ok((
            input.track_op().then(|| multiply(&gradient, weight, [false, true])).transpose()?,
            weight.track_op().then(|| multiply(input, &gradient, [true, false])).transpose()?,
            bias.track_op().then(|| multiply(&ones()?, &gradient, [false, false])).transpose()?,
        ))
    }
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Var};

    use super::*;

    #[test]
    fn values_and_gradients_match_candles_own_product() -> Result<()> {
        let variable = |rows: usize, columns: usize| {
            Var::from_vec((0..rows * columns).map(|i| (i as f32).sin()).collect(), (rows, columns), &Device::Cpu)
        };
        let (input, weight, bias) = (variable(5, 3)?, variable(3, 7)?, variable(1, 7)?);
        let ours = affine(&input, &weight, &bias)?.sqr()?.sum_all()?.backward()?;
        let theirs = on_any_device(&input, &weight, &bias)?.sqr()?.sum_all()?.backward()?;
        for variable in [input, weight, bias] {
            let difference = (ours.get(&variable).unwrap() - theirs.get(&variable).unwrap())?;
            assert!(difference.abs()?.max_all()?.to_scalar::<f32>()? < 1e-4);
        }
        Ok(())
    }
}
