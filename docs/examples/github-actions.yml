# Runs a consumer's tests on PoCL, since GitHub's runners have no GPU. Save it in .github/workflows.
# The consumer's CMakeLists.txt gets mycel with FetchContent, as in docs/linking.md.
name: Tests
on: [push, pull_request]

jobs:
  pocl:
    runs-on: ubuntu-latest
    container: gcc:16
    steps:
      - name: Install OpenCL, CLBlast and CMake
        run: |
          apt-get update
          apt-get install -y --no-install-recommends python3-pip \
            ocl-icd-opencl-dev pocl-opencl-icd libclblast-dev libxxhash-dev
          pip install --break-system-packages 'cmake>=4.4'
      - uses: actions/checkout@v6
      - name: Keep the compiled kernels
        uses: actions/cache@v5
        with:
          path: ~/.cache/pocl
          key: pocl-${{ github.sha }}
          restore-keys: pocl-
      - name: Build
        run: cmake -S . -B build && cmake --build build --parallel
      - name: Test
        run: ctest --test-dir build --output-on-failure
