cmake_minimum_required(VERSION 3.16)
project(sledger VERSION 1.0.0 LANGUAGES C)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

option(SLEDGER_TESTS "Build the tests" OFF)
option(SLEDGER_SANITIZE "Build with ASan and UBSan" OFF)
option(SLEDGER_FUZZ "Link the fuzz targets; see tests/fuzz/run" OFF)
option(SLEDGER_WERROR "Treat warnings as errors" OFF)
set(SLURM_PREFIX "" CACHE PATH "Where Slurm is installed, if the compiler does not look there")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.56)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(MUNGE REQUIRED IMPORTED_TARGET munge)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(SMARTCOLS REQUIRED IMPORTED_TARGET smartcols)
pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET libarchive>=3.3.3)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.59)
find_library(EV_LIBRARY ev REQUIRED)

# Without a hint, prefer the Slurm whose commands are on the path.
if(NOT SLURM_PREFIX)
	find_program(SCONTROL scontrol)
	if(SCONTROL)
		get_filename_component(SLURM_PREFIX "${SCONTROL}" REALPATH)
		get_filename_component(SLURM_PREFIX "${SLURM_PREFIX}/../.." ABSOLUTE)
	endif()
endif()
# Otherwise a build folder would stay with the first Slurm that it found.
if(DEFINED SLURM_PREFIX_SEARCHED AND NOT SLURM_PREFIX STREQUAL SLURM_PREFIX_SEARCHED)
	unset(SLURM_INCLUDE_DIR CACHE)
	unset(SLURM_LIBRARY CACHE)
endif()
set(SLURM_PREFIX_SEARCHED "${SLURM_PREFIX}" CACHE INTERNAL "")
find_path(SLURM_INCLUDE_DIR slurm/slurm.h HINTS "${SLURM_PREFIX}/include")
find_library(SLURM_LIBRARY slurm HINTS "${SLURM_PREFIX}/lib" "${SLURM_PREFIX}/lib64")
if(NOT SLURM_PREFIX OR SLURM_PREFIX STREQUAL "/usr")
	set(SLURM_CONFIG_DIR /etc/slurm CACHE PATH "Where Slurm looks for slurm.conf")
else()
	set(SLURM_CONFIG_DIR "${SLURM_PREFIX}/etc" CACHE PATH "Where Slurm looks for slurm.conf")
endif()

# The programs find the probe by a relative path, so an installation can be moved. The build
# tree has the same shape.
set(PROBE_DIR "${CMAKE_INSTALL_LIBEXECDIR}/sledger")
file(RELATIVE_PATH PROBE_DIR_FROM_BIN "${CMAKE_INSTALL_FULL_BINDIR}"
	"${CMAKE_INSTALL_FULL_LIBEXECDIR}/sledger")

file(RELATIVE_PATH DAEMON_FROM_BIN "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_SBINDIR}/sledgerd")

include_directories("${PROJECT_SOURCE_DIR}")
add_compile_definitions(_GNU_SOURCE
	GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56
	SLEDGER_VERSION="${PROJECT_VERSION}" PROBE_DIR_FROM_BIN="${PROBE_DIR_FROM_BIN}"
	DAEMON_FROM_BIN="${DAEMON_FROM_BIN}" RUNBOOK_PATH="${CMAKE_INSTALL_FULL_DOCDIR}/runbook.md"
	SLURM_CONFIG_DIR="${SLURM_CONFIG_DIR}" SLURM_BINARY_DIR="${SLURM_PREFIX}/bin")
# libev's macros pun types.
add_compile_options(-Wall -fno-strict-aliasing -fstack-protector-strong)
if(SLEDGER_SANITIZE)
	add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
	add_link_options(-fsanitize=address,undefined)
endif()

function(sledger_sources target)
	list(TRANSFORM ARGN APPEND "/*.c" OUTPUT_VARIABLE patterns)
	file(GLOB sources CONFIGURE_DEPENDS ${patterns})
	target_sources(${target} PRIVATE ${sources})
	target_compile_options(${target} PRIVATE -Wextra -Wconversion -Wshadow -Wformat=2 -Wvla
		-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wundef
		$<$<BOOL:${SLEDGER_WERROR}>:-Werror>)
endfunction()

function(sledger_program target folder)
	set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
	install(TARGETS ${target} RUNTIME DESTINATION "${folder}")
endfunction()

add_library(state STATIC)
sledger_sources(state state/base state/observation state/ledger/* state/defects state/findings state/diagnosis
	state/proof state/stuck state/rounds state/hazards state/repair state/rehearsal state/people state/alerts state/summary
	state/forensics state/accounting)
target_link_libraries(state PUBLIC PkgConfig::GLIB)

add_library(journal STATIC)
sledger_sources(journal state/journal)
target_link_libraries(journal PUBLIC state PkgConfig::SQLITE)

add_library(protocol STATIC)
sledger_sources(protocol protocol/text protocol/conf protocol/json protocol/saved protocol/accounting protocol/export
	protocol/views protocol/report protocol/rehearsal)
target_link_libraries(protocol PUBLIC state PkgConfig::JANSSON PkgConfig::ARCHIVE)

add_library(common STATIC)
sledger_sources(common auditor/common protocol/control)
target_link_libraries(common PUBLIC protocol journal PkgConfig::MUNGE "${EV_LIBRARY}" Threads::Threads)

add_library(daemon STATIC)
sledger_sources(daemon auditor/daemon/*)
target_link_libraries(daemon PUBLIC common PkgConfig::SYSTEMD PkgConfig::CURL PkgConfig::MICROHTTPD)

add_library(cli STATIC)
sledger_sources(cli auditor/cli/* auditor/rehearsal)
target_link_libraries(cli PUBLIC common PkgConfig::EDIT PkgConfig::SMARTCOLS)

# The two main programs are libraries, which unit tests can reach, and a main.c.
add_executable(sledgerd)
sledger_sources(sledgerd auditor/sledgerd)
target_link_libraries(sledgerd PRIVATE daemon)
sledger_program(sledgerd "${CMAKE_INSTALL_SBINDIR}")

add_executable(sledger)
sledger_sources(sledger auditor/sledger)
target_link_libraries(sledger PRIVATE cli)
sledger_program(sledger "${CMAKE_INSTALL_BINDIR}")

add_executable(sledger-sandbox auditor/rehearsal/sweep.c)
sledger_sources(sledger-sandbox auditor/rehearsal/inside)
target_link_libraries(sledger-sandbox PRIVATE protocol)
sledger_program(sledger-sandbox "${PROBE_DIR}")

add_executable(sledger-mail)
sledger_sources(sledger-mail auditor/mail)
target_link_libraries(sledger-mail PRIVATE protocol)
sledger_program(sledger-mail "${PROBE_DIR}")

if(SLURM_INCLUDE_DIR AND SLURM_LIBRARY)
	file(GLOB slurm_headers "${SLURM_INCLUDE_DIR}/slurm/slurm.h" "${SLURM_INCLUDE_DIR}/slurm/slurm_version.h")
	set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${slurm_headers})
	foreach(header IN LISTS slurm_headers)
		file(STRINGS "${header}" definition REGEX "^#define SLURM_VERSION_NUMBER")
		if(definition MATCHES "0x[0-9a-fA-F]+")
			math(EXPR major "${CMAKE_MATCH_0} >> 16")
			math(EXPR minor "100 + ((${CMAKE_MATCH_0} >> 8) & 255)")
			string(SUBSTRING "${minor}" 1 2 minor)
		endif()
	endforeach()
	message(STATUS "Building the probe for Slurm ${major}.${minor}")

	add_executable(probe)
	sledger_sources(probe auditor/probe protocol/slurm)
	target_include_directories(probe SYSTEM PRIVATE "${SLURM_INCLUDE_DIR}")
	target_link_libraries(probe PRIVATE protocol "${SLURM_LIBRARY}")
	set_target_properties(probe PROPERTIES OUTPUT_NAME "sledger-probe-${major}.${minor}"
		INSTALL_RPATH_USE_LINK_PATH ON)
	sledger_program(probe "${PROBE_DIR}")
else()
	message(WARNING "No Slurm headers were found, so nothing built here can read a controller. "
		"Install libslurm-dev or set SLURM_PREFIX.")
endif()

add_subdirectory(contrib)
add_subdirectory(docs)

if(SLEDGER_TESTS)
	enable_testing()
	add_subdirectory(tests)
endif()
