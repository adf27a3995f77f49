//! What an environment's Python is asked about FBGEMM.

use crate::python::PythonScript;

pub const QUESTIONS: PythonScript = PythonScript(include_str!("questions.py"));
