//! A TCP relay in front of a test's database, which can fail on cue.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering::SeqCst},
    },
};

#[derive(Default)]
pub struct Faults {
    /// Every connection is cut when it is next used, and new ones are refused.
    pub is_down: AtomicBool,
    /// The connection that carries this many-th message, in either direction, is cut in its place.
    pub cut_in: AtomicI64,
    /// Connections from an earlier era stay open and carry nothing, as behind a firewall that has forgotten them.
    pub era: AtomicI64,
}

/// Gives the URL that leads through the relay.
pub fn in_front_of(url: &str) -> (String, Arc<Faults>) {
    let target = url.rsplit_once('@').unwrap().1.split('/').next().unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = url.replace(&target, &listener.local_addr().unwrap().to_string());
    let faults = Arc::<Faults>::default();
    let shared = Arc::clone(&faults);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten().filter(|_| !shared.is_down.load(SeqCst)) {
            let server = TcpStream::connect(&target).unwrap();
            for (from, to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                let faults = Arc::clone(&shared);
                std::thread::spawn(move || relay(from, to, &faults));
            }
        }
    });
    (url, faults)
}

fn relay(mut from: TcpStream, mut to: TcpStream, faults: &Faults) {
    let mut buffer = vec![0; 1 << 16];
    let _ = to.set_nodelay(true);
    let era = faults.era.load(SeqCst);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if era != faults.era.load(SeqCst) {
            continue;
        }
        if faults.is_down.load(SeqCst)
            || faults.cut_in.fetch_sub(1, SeqCst) == 1
            || to.write_all(&buffer[..length]).is_err()
        {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
