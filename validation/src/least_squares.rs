//! Finds the logarithms of some figures that leave the smallest residuals.

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{DMatrix, DVector, Dyn, Owned};

const DERIVATIVE_STEP: f64 = 1e-3;

/// Gives them with the loss that is left.
pub(crate) fn minimise(
    start: DVector<f64>,
    residuals_at: impl Fn(&DVector<f64>) -> DVector<f64>,
) -> (DVector<f64>, f64) {
    let solver = LevenbergMarquardt::new().with_ftol(1e-6).with_scale_diag(false);
    let (solved, report) =
        solver.with_stepbound(0.01).minimize(Problem { logs: start, residuals_at });
    (solved.logs, report.objective_function)
}

struct Problem<F> {
    logs: DVector<f64>,
    residuals_at: F,
}

impl<F: Fn(&DVector<f64>) -> DVector<f64>> LeastSquaresProblem<f64, Dyn, Dyn> for Problem<F> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, logs: &DVector<f64>) {
        self.logs.copy_from(logs);
    }

    fn params(&self) -> DVector<f64> {
        self.logs.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        Some((self.residuals_at)(&self.logs))
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        let here = (self.residuals_at)(&self.logs);
        let column = |index: usize| {
            let mut logs = self.logs.clone();
            logs[index] += DERIVATIVE_STEP;
            ((self.residuals_at)(&logs) - &here) / DERIVATIVE_STEP
        };
        Some(DMatrix::from_columns(&(0..self.logs.len()).map(column).collect::<Vec<_>>()))
    }
}
