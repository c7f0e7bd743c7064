//! Products of factors that change on every call, as they do in training.

/// A dense row-major matrix, read as it is or transposed.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub values: &'a [f32],
    /// As it is stored.
    pub columns: usize,
    pub transposed: bool,
}

impl Operand<'_> {
    /// Rows and columns, as it is read.
    pub fn shape(&self) -> (usize, usize) {
        let rows = self.values.len() / self.columns;
        if self.transposed { (self.columns, rows) } else { (rows, self.columns) }
    }

    /// To the next column, and to the next row.
    fn strides(&self) -> (isize, isize) {
        if self.transposed { (self.columns as isize, 1) } else { (1, self.columns as isize) }
    }
}

/// `output += left · right`.
#[expect(unsafe_code, reason = "gemm takes raw pointers")]
pub fn accumulate_product(output: &mut [f32], left: Operand, right: Operand) {
    let ((rows, inner), (right_rows, columns)) = (left.shape(), right.shape());
    assert!(inner == right_rows && output.len() == rows * columns, "mismatched matrix shapes");
    let (left_strides, right_strides) = (left.strides(), right.strides());
    // SAFETY: each operand's shape and strides come from the length of its own slice, `output` has the length just
    // checked, and it is borrowed exclusively, so it overlaps neither input.
    unsafe {
        gemm::gemm(
            rows,
            columns,
            inner,
            output.as_mut_ptr(),
            1,
            columns as isize,
            true,
            left.values.as_ptr(),
            left_strides.0,
            left_strides.1,
            right.values.as_ptr(),
            right_strides.0,
            right_strides.1,
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}
