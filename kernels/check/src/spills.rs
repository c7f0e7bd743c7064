use anyhow::ensure;

pub fn run() -> anyhow::Result<()> {
    for capability in [80, 90] {
        // Where there is a driver, NVRTC would answer from its cache, and without the assembler's report.
        let log = spoor_kernels::cuda::compile(capability, &["--no-cache"])?.log;
        ensure!(!log.contains("warning"), "{log}");
        let kernels: Vec<&str> = log.split("Compiling entry function '").skip(1).collect();
        ensure!(!kernels.is_empty(), "the assembler reported no kernel:\n{log}");
        for report in kernels {
            let name = report.split('\'').next().unwrap_or_default();
            // A stack frame is an array that did not fit in registers, which is as slow as a spill.
            let in_registers = report.contains(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads");
            ensure!(in_registers, "sm_{capability}: {name} uses local memory:\n{report}");
            let registers = report.split("Used ").nth(1).and_then(|rest| rest.split(' ').next()).unwrap_or("?");
            println!("sm_{capability} {name}: {registers} registers, no spills");
        }
    }
    Ok(())
}
