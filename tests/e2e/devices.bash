# Device files in the test's folder, with the numbers of /dev/full, /dev/random, /dev/zero and /dev/urandom. The
# first unit is the files a and a2, and the second is b. No resource names `other`.

make_devices() {
    need_root
    mknod -m 666 a c 1 7
    mknod -m 666 a2 c 1 8
    mknod -m 666 b c 1 5
    mknod -m 666 other c 1 9
    # It prints those that it can open, and what it is told.
    cat >look <<'END'
#!/bin/sh
for file in a a2 b other; do
    if true <$file; then printf '%s ' $file; fi
done 2>/dev/null
echo "[$CUDA_VISIBLE_DEVICES] [$NIGH_RESOURCE_GPU]"
END
    chmod 755 look
}

gpu_settings() {
    printf '%s\n' '[resources]' gpu.variable=CUDA_VISIBLE_DEVICES "gpu.devices = $T/a + $T/a2, $T/b"
}
