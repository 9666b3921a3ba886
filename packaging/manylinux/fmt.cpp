// The compiled part of fmt 9, made from its headers: the templates that they declare as extern.
#include <fmt/format-inl.h>

namespace fmt::detail {

template locale_ref::locale_ref(const std::locale &);
template std::locale locale_ref::get<std::locale>() const;
template char decimal_point_impl<char>(locale_ref);
template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template void buffer<char>::append<char>(const char *, const char *);
template void vformat_to<char>(buffer<char> &, string_view, format_args, locale_ref);
template dragonbox::decimal_fp<float> dragonbox::to_decimal<float>(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal<double>(double) noexcept;

} // namespace fmt::detail
