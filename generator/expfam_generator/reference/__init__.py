"""An oracle that shares no code with the runtime: values, test points, roots and integrals."""
