use super::Matrix;

/// `output += left · right`.
#[expect(unsafe_code, reason = "gemm takes raw pointers")]
pub(super) fn accumulate(output: &mut Matrix, left: &Matrix, right: &Matrix) {
    let (rows, inner, columns) = (left.rows().len(), left.columns, right.columns);
    assert!(right.values.len() == inner * columns && output.values.len() == rows * columns, "mismatched matrix shapes");
    // SAFETY: the strides describe dense row-major matrices of the lengths just checked, and `output` is borrowed
    // exclusively, so it overlaps neither input.
    unsafe {
        gemm::gemm(
            rows,
            columns,
            inner,
            output.values.as_mut_ptr(),
            1,
            columns as isize,
            true,
            left.values.as_ptr(),
            1,
            inner as isize,
            right.values.as_ptr(),
            1,
            columns as isize,
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}
