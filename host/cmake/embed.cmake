# Writes OUTPUT, a C file that holds each kernel file under ROOT with its includes expanded, since
# OpenCL compilers cannot read files from memory. Run with cmake -P, in OUTPUT's folder.
cmake_minimum_required(VERSION 4.4)

# Sets `text` to the file's text. A file that is listed in `seen` expands to nothing.
function(expand name)
  set(text "")
  if(NOT name IN_LIST seen)
    list(APPEND seen "${name}")
    file(READ "${ROOT}/${name}" whole)
    string(REGEX MATCHALL "#include \"[^\"]+\"" directives "${whole}")
    foreach(directive IN LISTS directives)
      string(REGEX REPLACE "#include \"(.+)\"" "\\1" included "${directive}")
      expand("${included}")
      # Keep a build log's line numbers true to the files.
      file(READ "${ROOT}/${name}" original)
      string(FIND "${original}" "${directive}" position)
      string(SUBSTRING "${original}" 0 ${position} head)
      string(REGEX REPLACE "[^\n]" "" newlines "${head}")
      string(LENGTH "__${newlines}" next_line)
      string(REPLACE "${directive}" "${text}#line ${next_line} \"${name}\"" whole "${whole}")
    endforeach()
    set(text "#line 1 \"${name}\"\n${whole}")
  endif()
  return(PROPAGATE text seen)
endfunction()

file(GLOB_RECURSE names RELATIVE "${ROOT}" "${ROOT}/*.cl")
set(arrays "")
set(rows "")
foreach(name IN LISTS names)
  file(STRINGS "${ROOT}/${name}" kernels REGEX "^(__kernel|THREAD_KERNEL) ")
  if(NOT kernels)
    continue()
  endif()
  set(seen "")
  expand("${name}")
  string(MAKE_C_IDENTIFIER "${name}" identifier)
  file(WRITE "expanded/${name}" "${text}")
  string(APPEND arrays
    "static const char ${identifier}[] = {\n#embed \"expanded/${name}\" suffix(, 0)\n};\n")
  string(APPEND rows "    {\"${name}\", ${identifier}},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"runtime/program.h\"\n\n${arrays}\n"
  "const embedded_file myc_kernel_files[] = {\n${rows}    {},\n};\n")
