"""Speed and accuracy beside other packages. A benchmark is a module with `run(data, quick)`."""
