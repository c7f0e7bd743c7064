pub(crate) use spoor_process::clock::now;
