//! `boxscore._core`: the only code that knows Python.

/// A `PyResult` of a dict with these keys. A key without a value takes the variable of that name.
macro_rules! dict {
    ($py:expr; $($key:ident $(: $value:expr)?),* $(,)?) => {{
        let dict = pyo3::types::PyDict::new($py);
        $(dict.set_item(stringify!($key), dict!(@value $key $($value)?))?;)*
        PyResult::Ok(dict)
    }};
    (@value $key:ident) => { $key };
    (@value $key:ident $value:expr) => { $value };
}

mod analysis;
mod arrays;
mod classifier;
mod coco;
mod dataset;
mod entries;
mod ledger;
mod parsed;
mod partition;
mod protocol;
mod readers;
mod shapes;
mod state;
mod summary;
mod sweep;
mod tables;
mod tally;
mod values;
mod warnings;
mod yolo;

use std::sync::Mutex;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::base::error::{Error, Refusal, Result};
use crate::base::parallel::{Interrupt, Workers};

pyo3::import_exception!(boxscore._base.errors, InputError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(refusal) => {
                let Refusal { code, place, record, message } = *refusal;
                InputError::new_err((message, code.name(), place, record))
            }
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// Runs `work` without the interpreter lock, and stops it when a signal handler raises.
fn run<T: Send>(
    py: Python,
    threads: Option<usize>,
    work: impl FnOnce(Workers) -> Result<T> + Send,
) -> PyResult<T> {
    let raised = Mutex::new(None);
    let poll = || {
        let error = Python::attach(|py| py.check_signals()).err();
        error.is_some() && raised.lock().map(|mut slot| *slot = error).is_ok()
    };
    let result = py.detach(|| work(Workers::new(threads, Some(&Interrupt::new(&poll)))));
    match raised.into_inner() {
        Ok(Some(error)) => Err(error),
        _ => Ok(result?),
    }
}

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    analysis::register(module)?;
    arrays::register(module)?;
    entries::register(module)?;
    partition::register(module)?;
    summary::register(module)?;
    state::register(module)?;
    coco::register(module)?;
    dataset::register(module)?;
    warnings::register(module)?;
    ledger::register(module)?;
    tables::register(module)?;
    readers::register(module)?;
    shapes::register(module)?;
    classifier::register(module)?;
    yolo::register(module)?;
    sweep::register(module)
}
