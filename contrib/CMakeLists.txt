set(SYSTEMD_UNIT_DIR lib/systemd/system CACHE STRING "Where the unit goes; relative to the prefix")
set(share "${CMAKE_INSTALL_DATADIR}/sledger")

# The unit names the programs by their paths, and the prefix can still change at installation.
install(CODE "
	set(bindir \"${CMAKE_INSTALL_SBINDIR}\")
	get_filename_component(SBINDIR \"\${bindir}\" ABSOLUTE BASE_DIR \"\${CMAKE_INSTALL_PREFIX}\")
	get_filename_component(units \"${SYSTEMD_UNIT_DIR}\" ABSOLUTE BASE_DIR \"\${CMAKE_INSTALL_PREFIX}\")
	configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/sledgerd.service.in\"
		\"\$ENV{DESTDIR}\${units}/sledgerd.service\" @ONLY)
	list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${units}/sledgerd.service\")")
# So does the check for NHC, which works from the source tree too.
install(CODE "
	set(bindir \"${CMAKE_INSTALL_BINDIR}\")
	get_filename_component(bindir \"\${bindir}\" ABSOLUTE BASE_DIR \"\${CMAKE_INSTALL_PREFIX}\")
	get_filename_component(check \"${share}/sledger.nhc\" ABSOLUTE BASE_DIR \"\${CMAKE_INSTALL_PREFIX}\")
	file(READ \"${CMAKE_CURRENT_SOURCE_DIR}/nhc/sledger.nhc\" text)
	string(REPLACE /usr/local/bin \"\${bindir}\" text \"\${text}\")
	file(WRITE \"\$ENV{DESTDIR}\${check}\" \"\${text}\")
	list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${check}\")")
install(FILES completion/sledger DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES sledger.conf.example systemd/audit-only.conf systemd/postfix.conf
	monitoring/alerts.yml monitoring/dashboard.json DESTINATION "${share}")
